"""`check_log`: recorded steps, with each new value or the final table."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from refq.errors import RefqError
from refq.model.experience import Log
from refq.oracle.logs import search
from refq.oracle.logs.doubts import AGREEMENT, excuse, hedged
from refq.oracle.logs.reading import as_log, as_table, recording_of
from refq.oracle.logs.step_sizes import Schedule, schedules
from refq.oracle.replays import judging, theory_notes
from refq.oracle.replays.declarations import Declared, read_declarations
from refq.oracle.replays.evidence import describe_step, step_line
from refq.oracle.replays.explaining import tidied
from refq.oracle.replays.hypotheses import PRECISIONS, Hypothesis, explains
from refq.oracle.replays.recording import Recording
from refq.oracle.replays.rounded_numbers import as_printed
from refq.oracle.report import Finding, Report, accepted_names, call_line, finding
from refq.oracle.snapshots import is_number

USUAL_GAMMAS = (0.9, 0.99, 0.95, 1.0, 0.8, 0.5, 0.98, 0.999, 0.97, 0.85, 0.7, 0.6)
PREMISE = "This takes the log to hold every update, in order, of a learner with one table."


def check_log(
    experience_or_path: Any,
    table: Any = None,
    *,
    values: Any = None,
    gamma: Any = None,
    alpha: Any = None,
    q0: Any = None,
    algorithm: str = "q-learning",
    accept: Iterable[str] = (),
) -> Report:
    """Check recorded steps: a CSV or JSON Lines file, a data frame, a `Log`, or `Step`s.

    It needs the learner's final `table` (an array, a dict or a file), or the entry after each
    update (a column `value`, or `values`), which also locates the first wrong step. `gamma`,
    `alpha` (a number or a formula) and `q0` (a number or a table) are taken from the log or
    inferred if they are not given.
    """
    accepted = accepted_names(accept)
    is_path = isinstance(experience_or_path, str | os.PathLike)
    options = {"table": table, "values": values, "gamma": gamma, "alpha": alpha, "q0": q0}
    shown = {name: _as_argument(name, given) for name, given in options.items()}
    shown |= {"algorithm": None if algorithm == "q-learning" else algorithm}
    source = repr(os.fspath(experience_or_path)) if is_path else "experience"
    report = Report(
        f"the log {source}" if is_path else "the log",
        accepted=accepted,
        reproduce=call_line("check_log", source, **shown, accept=sorted(accepted)),
    )
    log = as_log(experience_or_path)
    is_one_value = q0 is None or is_number(q0) or (isinstance(q0, str) and not os.path.isfile(q0))
    gamma = log.gamma if gamma is None else gamma
    declared = read_declarations(gamma, alpha, q0 if is_one_value else None, algorithm)
    if len(log) == 0:
        return replace(report, findings=(finding("no-steps", "The log is empty."),))
    if table is None and values is None and log.value is None:
        raise RefqError(
            "There is nothing to compare these steps with. Give the final table, or log the "
            "entry after each update in a column called value."
        )
    with np.errstate(all="ignore"):
        start = None if is_one_value else as_table(q0)
        recording = recording_of(log, as_table(table), start, values)
        return _LogCheck(log, recording, declared).completed(report)


class _Name(str):
    """Stands for a long argument in the line that reproduces a report."""

    __repr__ = str.__str__


def _as_argument(name: str, given: Any) -> Any:
    if isinstance(given, os.PathLike):
        return os.fspath(given)
    return given if given is None or isinstance(given, str) or is_number(given) else _Name(name)


@dataclass
class _LogCheck:
    log: Log
    exact: Recording
    declared: Declared
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    not_exercised: list[str] = field(default_factory=list)
    inferred: dict[str, Any] = field(default_factory=dict)
    schedule: Schedule | None = None

    def __post_init__(self) -> None:
        if self.declared.formula is not None:
            self.exact = self.declared.scheduled(self.exact)
        elif "alpha" in self.declared.numbers:
            self.exact = replace(self.exact, has_alpha=False)
        is_logged = self.exact.has_alpha and self.declared.formula is None
        self.recording = as_printed(self.exact, is_logged)
        deviations = ("sarsa",) * (self.declared.algorithm == "sarsa")
        self.guess = Hypothesis(deviations, self.declared.numbers)
        self.given = set(self.declared.numbers)

    def completed(self, report: Report) -> Report:
        self._judge()
        recording = self.recording
        compared = ["each new value"] * bool(len(recording.logged))
        compared += ["the final table"] * bool(recording.judged.any())
        return replace(
            report,
            findings=tuple(self.findings),
            exercised=f"{len(recording):,} steps, against {' and '.join(compared)}",
            inferred=self.inferred,
            not_exercised=tuple(self.not_exercised),
            notes=(*self.notes, *_coverage(recording)),
        )

    def _judge(self) -> None:
        recording = self.recording
        if found := _not_finite(recording):
            self.findings.append(found)
            return None
        if rule := search.explain_as_correct(recording, self.guess):
            return self._report(rule, search.windows(recording))
        self.schedule = self._changing_step_size()
        if self.schedule:
            self.recording = recording = self.schedule.recording
            if rule := search.explain_as_correct(recording, self.guess):
                return self._report(rule, search.windows(recording))
        right = search.nearest_correct(recording, self.guess, self.given)
        if not len(recording.logged):
            if rule := search.explain_table(recording, self.guess, self.given):
                return self._report(rule, [recording])
        elif explained := search.explain_values(recording, right):
            return self._report(*explained)
        return self._unexplained(right)

    def _changing_step_size(self) -> Schedule | None:
        """The schedule that most steps agree with, under the γ and the rule that suit it best."""
        recording = self.recording
        if recording.has_alpha or not len(recording.logged):
            return None
        head = recording.excerpt(0, 20_000) if len(recording) > 20_000 else recording
        gammas = [self.guess["gamma"]] if "gamma" in self.given else USUAL_GAMMAS
        ways = ("sarsa", "no-terminal-mask", "truncation-as-termination")
        rules = [self.guess.with_numbers({"gamma": gamma}) for gamma in gammas]
        rules += [rule.toggled(key) for key in ways for rule in rules]
        best, best_rule = 0.0, self.guess
        for rule in rules:
            agreement = max((s.agreement for s in schedules(head, rule)), default=0.0)
            if agreement > best:
                best, best_rule = agreement, rule
            if best == 1:
                break
        found = max(schedules(recording, best_rule), key=lambda s: s.agreement, default=None)
        if found is None or found.agreement < AGREEMENT:
            return None
        sizes = found.recording.steps.alpha
        low, high = np.nanpercentile(sizes, [1, 99])
        if high - low < 1e-3 * high or (found.agreement < 1 and "alpha" in self.given):
            return None
        self.guess = self.guess.with_numbers({"gamma": best_rule["gamma"]})
        return found

    def _report(self, rule: Hypothesis, parts: list[Recording]) -> None:
        recording, is_whole = self.recording, parts == [self.recording]
        is_correct = rule.deviations == self.guess.deviations
        whole = parts if is_whole or not is_correct else [*parts, recording]
        rule = tidied(rule, whole, self.declared.numbers)
        is_printed = bool(recording.steps.value_error.any() or recording.table_error.any())
        may_be_exact = is_printed and (is_correct or is_whole) and not self.schedule
        if may_be_exact and explains(rule, [self.exact]):
            self.recording, is_printed = self.exact, False
            whole = [*search.windows(self.exact), *[self.exact] * (not is_whole)]
        found = judging.findings_of(parts, rule, self.declared)
        self.findings = [hedged(one, self.log, recording, rule) for one in found]
        if self.schedule and "alpha" in self.given:
            self.findings.append(finding("other-step-sizes", f"α goes {self.schedule.kind}."))
        if "sarsa" in rule.deviations:
            self.findings += _action_not_taken(recording)
        self.not_exercised = judging.untested(whole, rule)
        if not set(rule.deviations) - {"sarsa"}:
            self.findings += judging.nothing_shown(self.not_exercised) or self._overfitted(rule)
        self._describe(rule)
        self.inferred["precision"] = "as printed" if is_printed else PRECISIONS[rule.roundoff]
        if any("step" in one.case for one in self.findings):
            self._note_first_wrong_step(
                self.guess.with_numbers({**rule.numbers, **self.declared.numbers})
            )

    def _overfitted(self, rule: Hypothesis) -> list[Finding]:
        """A few values fit any rule that has as many numbers to choose."""
        free = {"gamma", "q0", *["alpha"] * (not self.recording.has_alpha)} - self.given
        free -= {"q0"} if rule["q0"] == 0 else set()
        observed = self.recording.observed
        if len(np.unique(observed[np.flatnonzero(observed)[:10_000]])) > len(free):
            return []
        evidence = f"The log has too few values to both infer and test {', '.join(sorted(free))}."
        return [finding("too-little-exercised", evidence)]

    def _describe(self, rule: Hypothesis) -> None:
        steps = self.recording.steps
        alpha: float | str = rule["alpha"]
        if self.recording.has_alpha:
            alpha, note = theory_notes.on_logged(steps.alpha, steps.visits, steps.alpha_error)
        else:
            note = theory_notes.on_constant(rule["alpha"])
        is_one_value = np.isnan(self.recording.start).any()
        self.inferred = {"gamma": rule["gamma"], "alpha": alpha}
        self.inferred["q0"] = rule["q0"] if is_one_value else "as given"
        self.notes.append(note)
        if not len(self.recording.logged):
            self.notes.append(
                "A table forgets. Log each new value to have early steps checked too."
            )
        elif unknown := int(np.isnan(steps.alpha).sum()) * self.recording.has_alpha:
            self.not_exercised.append(f"{unknown:,} steps whose step size could not be inferred")

    def _note_first_wrong_step(self, right: Hypothesis) -> None:
        wrong = search.wrong_steps(self.recording, right)
        if len(wrong):
            self.notes.insert(0, f"The first wrong step is {wrong[0] + 1} ({len(wrong):,} in all).")

    def _unexplained(self, right: Hypothesis) -> None:
        recording = self.recording
        case = judging.shown("wrong-update", [recording], right, remark=PREMISE)
        self.inferred = {"gamma": right["gamma"]}
        if doubt := excuse(self.log, recording, right, self.given):
            name, reason = doubt
            evidence = case.evidence.replace(PREMISE, reason)
            self.findings.append(finding(name, evidence, case.case))
            if name == "actions-differ-by-state" and "gamma" not in self.given:
                self.findings.append(judging.undeclared_gamma(right["gamma"]))
            return
        self.findings.append(case)
        if "step" in case.case:
            self._note_first_wrong_step(right)


def _not_finite(recording: Recording) -> Finding | None:
    bad = np.flatnonzero(~np.isfinite(recording.observed) & (recording.written_by >= 0))
    if not len(bad):
        return None
    step = describe_step(recording, int(recording.written_by[bad].min()))
    return finding("not-finite", f"{step_line(step)}\nIts entry is not finite.", step)


def _action_not_taken(recording: Recording) -> list[Finding]:
    steps = recording.steps
    goes_on = ~np.roll(steps.opens_episode, -1) & (steps.next_action >= 0)
    others = np.flatnonzero(goes_on & (steps.next_action != np.roll(steps.action, -1)))
    # Among steps drawn apart from each other, one follows on from another by chance.
    if not len(others) or goes_on.mean() < 0.6:
        return []
    t = int(others[0])
    case, named = describe_step(recording, t + 1), recording.actions[steps.next_action[t]]
    evidence = f"Step {t + 1} has the next action {named!r}, but then comes\n{step_line(case)}"
    return [finding("sarsa-action-not-taken", evidence, {"steps": [case]})]


def _coverage(recording: Recording) -> list[str]:
    visited = recording.last_write >= 0
    pairs = recording.legal & visited.any(axis=1, keepdims=True)
    missed = int((pairs & ~visited).sum())
    note = (
        f"{missed:,} of the {int(pairs.sum()):,} pairs of the states acted in were never visited."
    )
    return [note] if missed else []
