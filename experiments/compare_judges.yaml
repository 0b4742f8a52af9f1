description: Does the best judge stay the best under other rules, and in another language?
notebook: compare_judges
parameters:
  judges: []  # JUDGE_MODEL against a baseline, or else the embedded judges
grid:
  rubric: [correction@2, correction@3]
  golden: [correction_ko, correction_en]
