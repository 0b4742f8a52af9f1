format: 1
name: pairwise
version: 1
description: Which of two answers is better. Each pair is asked in both orders.
instructions: >-
  output_1 and output_2 both answer the input. Choose the one that does what the input asks more exactly
  and truthfully. Length, polish and the order in which they are shown do not count.
fields: [input, output_1, output_2]
pairwise: [output_1, output_2]
scale: [1, 2]
strict: true
axes:
  better:
    description: The number of the better answer.
    levels: {1: output_1 is better., 2: output_2 is better.}
verdicts:
  - {verdict: first, when: total < 1.5}
  - {verdict: second, when: total > 1.5}
  - {verdict: tie}
buckets:
  "1": {expect: [first]}
  "2": {expect: [second]}
