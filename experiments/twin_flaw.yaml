description: What does correction@3 fix and break, for every judge, in both languages?
notebook: twin_flaw
grid:
  judge: []  # JUDGE_MODEL, or else each embedded judge
  golden: [correction_ko, correction_en]
