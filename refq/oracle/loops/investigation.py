"""The course of a check: probe the loop, explain its tables, and probe what is still untested."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import pairwise
from random import Random
from typing import Literal

import numpy as np

from refq.oracle.loops import assumptions, storage
from refq.oracle.loops.environment import Script
from refq.oracle.loops.rig import Probe, Rig
from refq.oracle.loops.running import Stopped
from refq.oracle.loops.scripts import Playwright, padding_for_a_long_run
from refq.oracle.loops.step_sizes import StepSizes, depends_on_ending
from refq.oracle.loops.unexplained import Inquiry
from refq.oracle.replays import judging
from refq.oracle.replays.declarations import Declared
from refq.oracle.replays.deviations import ALL
from refq.oracle.replays.explaining import explain, tidied
from refq.oracle.replays.hypotheses import SINGLE, Hypothesis, misses
from refq.oracle.replays.recording import Recording
from refq.oracle.report import Finding, finding

MOST_ROUNDS = 5
LONGEST_SHORT = 100
MANY_STATES = 70_000
# A loop may go through its whole table once an episode. This keeps that affordable.
MOST_ROW_VISITS = 5_000_000


# How α is known: as one constant, by the declared formula, or by measurement.
Timing = Literal["constant", "declared", "measured"]


@dataclass
class Investigation:
    """Scripts may begin at the episodes in `starts`. The `live` probes end in live states."""

    rig: Rig
    declared: Declared
    seed: int
    probes: list[Probe] = field(default_factory=list)
    live: list[Probe] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    not_exercised: list[str] = field(default_factory=list)
    hypothesis: Hypothesis | None = None
    inquiry: Inquiry | None = None
    timing: Timing = "constant"
    sizes: StepSizes = field(init=False)
    starts: list[int] = field(init=False)
    author: Playwright = field(init=False)
    guess: Hypothesis = field(init=False)

    def _prepare(self) -> None:
        self.sizes = StepSizes(self.rig)
        self.sizes.take_survey()
        numbers, learning = list(self.sizes.survey), self.sizes.learning
        # Episodes that only evaluate may come first, last or in between.
        steady = [n for n, m in pairwise(numbers) if {n, m} <= {*learning}]
        self.starts = steady or learning or [0]
        last = (learning or [self.rig.episodes - 2])[-1]
        self.author = Playwright(self.rig, Random(self.seed), self.starts[0], last)
        self.guess = Hypothesis((), self.declared.numbers, max(SINGLE, self.rig.roundoff))
        self.probes = [self.rig.play(self.author.opening()), self.rig.play(self.author.plain(4))]

    def run(self) -> None:
        self._prepare()
        rounded = self.probes[0].recording
        if all(storage.whole_numbers_only(probe.recording) for probe in self.probes):
            self._try_whole_numbers()
        self.probes.append(self.rig.play(self.author.negative()))
        self.live.append(self.rig.play(self.author.live_ends()))
        if self.rig.holds_large_values:
            self._optional("large values", self.author.large)
        else:
            self.not_exercised.append("large values")
        self._judge()
        if self.rig.whole_numbers:
            right = (self.hypothesis or self.guess).reference.with_numbers(self.declared.numbers)
            self.findings.insert(0, storage.integer_table(rounded, right))

    def _try_whole_numbers(self) -> None:
        """Go on with huge rewards, if those show that the table is cut to whole numbers."""
        if self.rig.noise:
            return
        scaled = replace(self, rig=replace(self.rig, whole_numbers=True))
        scaled._prepare()
        recordings = [probe.recording for probe in scaled.probes]
        is_large = max(np.abs(storage.visited_values(r)).max(initial=0) for r in recordings) > 1e3
        if is_large and all(map(storage.whole_numbers_only, recordings)):
            vars(self).update(vars(scaled))

    def _optional(self, what: str, write: Callable[[], Script], rig: Rig | None = None) -> None:
        """A probe that correct code need not survive, as a plain softmax overflows."""
        try:
            probe = (rig or self.rig).play(write())
        except Stopped as stop:
            if stop.cause is None:
                raise
            self.not_exercised.append(f"{what}, on which it raised {type(stop.cause).__name__}")
            return
        if probe.keeps_to_masks:
            self.probes.append(probe)

    def _judge(self) -> None:
        if self._stopped_by_storage(before_explaining=True):
            return
        self.hypothesis = self._explain(self.guess, deep=False)
        inquiry = Inquiry(self.author, self.sizes, self.declared)
        relative = None
        if self.hypothesis is None:
            # States that are visited once show best which entries a step writes.
            self.probes.append(self.rig.play(self.author.plain(len(self.rig.pool))))
            relative = None if self._strays() else inquiry.relative()
            self.hypothesis = None if relative else self._explain(self.guess, deep=True)
        if self.hypothesis is not None:
            is_shown = judging.DISCOUNT not in judging.untested(self.recordings(), self.hypothesis)
            trusted = self.hypothesis if is_shown else None
            self._probe_further(self.hypothesis)
            if self._stopped_by_storage(before_explaining=True):
                return
            if self.hypothesis is not None and not self._strays_beyond_rule():
                self._report_explanation(self.hypothesis)
                return
            inquiry = replace(inquiry, pad_length=padding_for_a_long_run(self.rig), trusted=trusted)
            relative = None if self._strays() else inquiry.relative()
        # What was found so far rested on an explanation that has now failed.
        self.hypothesis, self.findings = None, []
        if not self._stopped_by_storage(before_explaining=False):
            self.inquiry = inquiry
            inquiry.conclude(self.probes, self.live, self.guess, relative)
            self.findings += inquiry.findings

    def _strays(self) -> list[Finding]:
        return [found for p in self.probes if (found := storage.stray_write(self.rig, p))]

    def _strays_beyond_rule(self) -> bool:
        """Replays leave out the states that no step touches."""
        return (
            self.hypothesis is not None and not self.hypothesis.deviations and bool(self._strays())
        )

    def _stopped_by_storage(self, before_explaining: bool) -> bool:
        probes = [*self.probes, *self.live]
        found = [*filter(None, map(storage.not_finite, probes))]
        strays = self._strays()
        found += [
            stray for stray in strays if stray.name == "aliased-rows" or not before_explaining
        ]
        if not found and all(storage.is_unchanged(probe.recording) for probe in probes):
            found = self._never_learns()
        self.findings += found[:1]
        return bool(found)

    def _never_learns(self) -> list[Finding]:
        """Learning may only start after many steps."""
        long_run = self.rig.play(self.author.late())
        if storage.is_unchanged(long_run.recording):
            evidence = f"No entry changed, in runs of up to {self.rig.runner.most_steps:,} steps."
            return [finding("no-update", evidence)]
        return []

    def recordings(self, probes: list[Probe] | None = None) -> list[Recording]:
        """The probes' recordings with the step sizes of the present timing, the longest last."""
        timed: Callable[[Probe], Recording] = {
            "constant": lambda probe: probe.recording,
            "declared": lambda probe: self.declared.scheduled(probe.recording),
            "measured": self.sizes.applied_to,
        }[self.timing]
        probes = [*self.probes, *self.live] if probes is None else probes
        recordings = [timed(probe).compact() for probe in probes if len(probe.recording)]
        return sorted(recordings, key=lambda recording: len(recording) > LONGEST_SHORT)

    def _explain(self, guess: Hypothesis, deep: bool) -> Hypothesis | None:
        """First the cheap searches for few faults, then, if `deep`, those for more."""
        given: Timing = "constant" if self.declared.formula is None else "declared"
        if not deep:
            return self._search(given, guess, 1) or self._with_measured_sizes(guess)
        found = self._search(given, guess, 3)
        if found is None and self._sizes_vary():
            found = self._search("measured", guess, 2)
        if found is None and (found := self._search_without_live(guess, given)):
            self.findings.append(
                judging.shown("wrong-at-live-ends", self.recordings(self.live), found)
            )
            self.live = []
        return found

    def _search(self, timing: Timing, guess: Hypothesis, most: int) -> Hypothesis | None:
        self.timing = timing
        guess = replace(guess, reward_sized_alpha=timing == "measured")
        recordings = self.recordings()
        # If only the long probes show anything, a search would be slow, and could fit anything.
        is_telling = any(
            len(r) <= LONGEST_SHORT and not storage.is_unchanged(r) for r in recordings
        )
        if not is_telling:
            declared = self.declared.numbers
            guess, most = replace(guess.with_numbers(declared), pinned=frozenset(declared)), 0
        return explain(recordings, guess, ALL, most) if recordings else None

    def _search_without_live(self, guess: Hypothesis, given: Timing) -> Hypothesis | None:
        self.timing = "measured" if self._sizes_vary() else given
        recordings = self.recordings(self.probes)
        return explain(recordings, guess, ALL, 0) if recordings else None

    def _sizes_vary(self) -> bool:
        sizes = np.concatenate([self.sizes.by_time(probe) for probe in self.probes])
        sizes = sizes[np.isfinite(sizes)]
        by_time = len(sizes) and np.ptp(sizes) > 1e-6 * np.abs(sizes).max()
        return bool(by_time or self.sizes.depends_on_visits or self.declared.formula)

    def _with_measured_sizes(self, guess: Hypothesis) -> Hypothesis | None:
        if not self.sizes.by_visits:
            self.sizes.measure_visits(self.author.first)
        found = self._search("measured", guess, 1) if self._sizes_vary() else None
        if found is None and self.sizes.depends_on_visits and not self.sizes.counts_states:
            by_pair = self.sizes.by_visits
            self.sizes.measure_visits(self.author.first, counts_states=True)
            found = self._search("measured", guess, 1)
            if found is None:
                self.sizes.by_visits, self.sizes.counts_states = by_pair, False
        return found

    def _explain_again(self, earlier: Hypothesis) -> None:
        """With more recordings. They may show further faults, or another form of the same one."""
        if any(map(storage.not_finite, self.probes)):
            return
        self.hypothesis = self._search(self.timing, earlier, 1) or self._with_measured_sizes(
            earlier
        )
        if self.hypothesis is None and earlier.deviations:
            self.hypothesis = self._explain(self.guess, deep=True)

    def _probe_further(self, hypothesis: Hypothesis) -> None:
        rig, author = self.rig, self.author
        self.probes += [rig.play(author.late()), rig.play(author.dense())]
        self._optional("costs in many states", author.scattered)
        if rig.reads_masks:
            self._optional(judging.MASKS, author.masked)
            self._optional("a state without actions", lambda: author.masked(empty_at_end=True))
        self._many_states()
        self._explain_again(hypothesis)
        for round_ in range(MOST_ROUNDS):
            if self.hypothesis is None or not self._probe_untested(self.hypothesis, round_):
                break
            self._explain_again(self.hypothesis)

    def _many_states(self) -> None:
        """Act in the highest states, which a narrow index would not reach."""
        rig, n_states = self.rig, min(MANY_STATES, MOST_ROW_VISITS // self.rig.episodes)
        if rig.is_resizable and n_states > 2 * len(rig.start):
            wide = rig.resized(n_states, rig.interface.n_actions)
            rig = replace(wide, spare=range(len(rig.start), n_states))
        if rig.spare:
            high = replace(self.author, rig=replace(rig, pool=rig.spare[-20:]))
            self._optional("many states", lambda: high.plain(5), high.rig)

    def _probe_untested(self, hypothesis: Hypothesis, round_: int) -> bool:
        """Play scripts for what has not been exercised. False if there is nothing to play."""
        missing = set(judging.untested(self.recordings(), hypothesis.reference))
        if not hypothesis.is_correct:
            missing &= {judging.NEGATIVE, judging.LIVE_END} if round_ == 0 else set()
        if not self.rig.can_truncate:
            missing -= {judging.TRUNCATION, judging.BOTH_FLAGS}
        if not self.rig.reads_masks:
            missing.discard(judging.MASKS)
        if not self.rig.interface.step_gives_truncated:
            missing.discard(judging.BOTH_FLAGS)
        # A loop with a seed of its own explores at the same steps, so later rounds start later.
        later = self.starts[min(max(round_ - 1, 0), len(self.starts) - 1)]
        author = replace(self.author, first=later)
        # Under Sarsa, a truncated step is telling only if no action of its next state is worth 0.
        if judging.NEGATIVE in missing or (judging.TRUNCATION in missing and hypothesis.deviations):
            self.probes.append(self.rig.play(author.negative(1)))
        if judging.MASKS in missing:
            self._optional(judging.MASKS, author.masked)
        if missing & {judging.LIVE_END, judging.BOTH_FLAGS} and self.live:
            self.live.append(self.rig.play(author.live_ends()))
        if missing - {judging.NEGATIVE, judging.MASKS, judging.LIVE_END, judging.BOTH_FLAGS}:
            self.probes.append(self.rig.play(author.plain(3)))
        return bool(missing)

    def _report_explanation(self, hypothesis: Hypothesis) -> None:
        recordings = self.recordings()
        self.hypothesis = hypothesis = tidied(hypothesis, recordings, self.declared.numbers)
        self.findings += judging.findings_of(recordings, hypothesis, self.declared)
        missing = judging.untested(recordings, hypothesis)
        shown_wrong = () if self.live else (judging.LIVE_END,)
        self.not_exercised += [situation for situation in missing if situation not in shown_wrong]
        if hypothesis.is_correct:
            self.findings += judging.nothing_shown(missing)
        if self.timing == "measured" and depends_on_ending(recordings[0]):
            self.findings.append(judging.step_sizes_by_ending(recordings[0]))
        for name, situation, probe in assumptions.probes(self.author, hypothesis):
            if probe is None:
                self.not_exercised.append(situation)
            elif misses((own := self.recordings([probe]))[0], hypothesis).any():
                remark = f"This run had {situation}."
                self.findings.append(judging.shown(name, own, hypothesis, remark=remark))
