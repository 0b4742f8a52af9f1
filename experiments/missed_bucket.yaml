description: Does the mend of the missed bucket hold for every judge, in both languages?
notebook: missed_bucket
grid:
  judge: []  # JUDGE_MODEL, or else each embedded judge
  golden: [correction_ko, correction_en]
