description: Can this judge be trusted? An exam under the first two versions of the correction rubric.
notebook: quickstart
parameters:
  golden: correction_ko
  rubrics: [correction@1, correction@2]
