(** On the reals, the functions of bellman.py compute the Bellman operator [T]. *)

From Refq Require Export Base.LearningOnReals.

Lemma dot_is_sum weight index v start stop :
  (start < stop)%nat ->
  dot reals weight index v start stop
  = sum_over (fun i => weight i * v (index i)) (range start stop).
Proof.
  intros Hrange. unfold dot. on_reals.
  apply (for_range_invariant (fun i total =>
    total = sum_over (fun i => weight i * v (index i)) (range start i))); [lia | |].
  - rewrite range_first, range_empty by lia. simpl. ring.
  - intros i total Hi ->. rewrite range_last, sum_over_app by lia. simpl. ring.
Qed.

(** This holds for any numbers. *)
Lemma sweep_eq {N} (ops : Ops N) any_dot q m digest v start stop p :
  (start <= p < stop)%nat ->
  sweep ops any_dot q m digest v start stop p = backup ops any_dot m digest v p.
Proof.
  intros Hp. unfold sweep.
  apply (for_range_invariant (fun i q =>
    (start <= p < i)%nat -> q p = backup ops any_dot m digest v p)); try lia.
  intros i table Hi IH Hbefore. unfold store.
  destruct (Nat.eqb_spec p i) as [-> |]; [easy | apply IH; lia].
Qed.

(** The kernel's table Tq, in exact arithmetic. *)
Definition kernel_bellman (m : Model R) : (nat -> R) -> nat -> R :=
  bellman reals (dot reals) m (digest_of reals m).

Section Operator.
  Variable m : Model R.
  Hypothesis wf : well_formed m.

  Let successor o := if terminated m o then n_states m else next_state m o.

  Lemma digest_spec :
    (forall p, (p < n_pairs m)%nat ->
       Digest.mean_reward (digest_of reals m) p = expect m p (reward m)) /\
    (forall o, (o < n_outcomes m)%nat -> Digest.successor (digest_of reals m) o = successor o).
  Proof.
    unfold digest_of, n_outcomes. on_reals. fold (n_pairs m). set (loop := for_range 0 _ _ _).
    pose (done i (state : (nat -> R) * (nat -> nat) * R * nat) :=
      let '(mean, next, _, _) := state in
      (forall p, (p < i)%nat -> mean p = expect m p (reward m)) /\
      (forall o, (o < first_outcome m i)%nat -> next o = successor o)).
    enough (Hdone : done (n_pairs m) loop) by now destruct loop as [[[? ?] ?] ?].
    apply for_range_invariant; [lia | |].
    { simpl. rewrite (outcomes_from_zero m wf). split; lia. }
    clear loop. intros p [[[mean next] largest] longest] Hp [Hmean Hnext].
    rewrite Nat.add_1_r. set (row := for_range _ _ _ _).
    pose (row_done i (state : (nat -> nat) * R * R * nat) :=
      let '(next, _, total, _) := state in
      total = sum_over (fun o => probability m o * reward m o) (range (first_outcome m p) i) /\
      forall o, (o < i)%nat -> next o = successor o).
    assert (Hrow : row_done (first_outcome m (S p)) row).
    { apply for_range_invariant; [apply (first_outcome_le m wf); lia | |].
      - split; [| easy]. rewrite range_empty by lia. simpl. ring.
      - intros o [[[next' largest'] total] length] Ho [-> Hnext']. split.
        + rewrite range_last, sum_over_app by lia. simpl. ring.
        + intros o' Ho'. destruct (Nat.eq_dec o' o) as [-> |].
          * unfold successor. destruct (terminated m o); apply store_same.
          * destruct (terminated m o); rewrite store_other by easy; apply Hnext'; lia. }
    destruct row as [[[next' largest'] total] length], Hrow as [-> Hnext']. split; [| easy].
    intros p' Hp'. unfold store. destruct (Nat.eqb_spec p' p) as [-> |]; [easy | apply Hmean; lia].
  Qed.

  Lemma state_values_eq q s :
    (s <= n_states m)%nat ->
    state_values reals m q s = if s <? n_states m then value m q s else 0.
  Proof.
    intros Hs. unfold state_values. on_reals.
    apply (for_range_invariant (fun i v => v s = if s <? i then value m q s else 0)); [lia | |].
    - rewrite filled_inside by lia. simpl. ring.
    - intros i v Hi IH. rewrite Nat.add_1_r.
      destruct (Nat.ltb_spec (first_pair m i) (first_pair m (S i))), (Nat.eq_dec s i) as [-> |];
        rewrite ?store_same, ?store_other, ?IH by easy;
        repeat match goal with |- context [?a <? ?b] => destruct (Nat.ltb_spec a b); try lia end;
        try easy.
      + now apply best_is_max.
      + unfold value, actions. now rewrite range_empty.
  Qed.

  Lemma backup_is_lookahead v p :
    (p < n_pairs m)%nat -> v (n_states m) = 0 ->
    backup reals (dot reals) m (digest_of reals m) v p = lookahead m v p.
  Proof.
    intros Hp Hextra. destruct digest_spec as [Hmean Hnext].
    unfold backup, discounted, lookahead, payoff. on_reals.
    rewrite Nat.add_1_r, dot_is_sum, Hmean, expect_plus, expect_scale by now try apply wf.
    do 2 f_equal. apply expect_ext. intros o Ho.
    rewrite Hnext by now apply (outcome_in_range m wf p).
    unfold successor. now destruct (terminated m o).
  Qed.

  Lemma kernel_bellman_is_T q p : (p < n_pairs m)%nat -> kernel_bellman m q p = T m q p.
  Proof.
    intros Hp. unfold kernel_bellman, bellman. fold (n_pairs m).
    rewrite sweep_eq, backup_is_lookahead; try lia.
    - apply expect_ext. intros o Ho%(next_state_in_range m wf p); [| easy]. unfold payoff.
      rewrite state_values_eq by lia. now apply Nat.ltb_lt in Ho as ->.
    - now rewrite state_values_eq, Nat.ltb_irrefl.
  Qed.

  Lemma sweep_is_fixed_point_values v q :
    sweep_is_fixed_point reals m v q = true ->
    forall s, (s < n_states m + 1)%nat -> state_values reals m q s = v s.
  Proof.
    unfold sweep_is_fixed_point. generalize (state_values reals m q) as values. intros values.
    on_reals.
    apply (for_range_invariant (fun i equal =>
      equal = true -> forall s, (s < i)%nat -> values s = v s)); [lia | lia |].
    intros i equal Hi IH. destruct (Req_EM_T (values i) (v i)); simpl; [| easy].
    intros Hequal s Hs. destruct (Nat.eq_dec s i) as [-> |]; [easy | apply IH; [easy | lia]].
  Qed.

  Lemma sweep_is_fixed_point_sound v q :
    (forall p, (p < n_pairs m)%nat -> q p = backup reals (dot reals) m (digest_of reals m) v p) ->
    sweep_is_fixed_point reals m v q = true -> is_q_star m q.
  Proof.
    intros Hsweep Hcheck p Hp. pose proof (sweep_is_fixed_point_values v q Hcheck) as Hvalues.
    rewrite (Hsweep p Hp), backup_is_lookahead; [| easy |].
    - apply expect_ext. intros o Ho%(next_state_in_range m wf p); [| easy]. unfold payoff.
      rewrite <- Hvalues, state_values_eq by lia. now apply Nat.ltb_lt in Ho as ->.
    - now rewrite <- Hvalues, state_values_eq, Nat.ltb_irrefl by lia.
  Qed.
End Operator.
