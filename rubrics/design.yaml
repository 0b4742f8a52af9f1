format: 1
name: design
version: 1
description: A gate for interface and visual design work, given as text or code.
instructions: >-
  The target is a design, given as markup, styles or a description. The context, if there is one, is its
  brief. Rate only what the target contains.
fields: [target]
optional_fields: [context]
scale: [0, 2]
strict: true
axes:
  design_quality:
    description: Whether colour, type and layout work as one.
    levels:
      0: The parts clash or have no order.
      1: Mostly coherent, with lapses.
      2: One coherent whole with a clear hierarchy.
  originality:
    description: Whether it shows choices made for this purpose.
    levels:
      0: Stock defaults throughout.
      1: Some choices of its own.
      2: Deliberate and distinctive.
  craft:
    description: Care in spacing, contrast, alignment and states.
    levels:
      0: Visible faults.
      1: Sound, with rough edges.
      2: Polished throughout.
  functionality:
    description: Whether people can do what they came for.
    levels:
      0: A main task is blocked.
      1: Tasks work, with friction.
      2: Tasks are obvious and accessible.
verdicts:
  - {verdict: FAIL, when: total < 1 or zeros >= 2}
  - {verdict: PASS, when: total >= 1.5 and min >= 1}
  - {verdict: WARN}
buckets:
  pass: {expect: [PASS], direction: total >= 1.5}
  warn: {expect: [WARN]}
  fail: {expect: [FAIL], direction: total < 1 or zeros >= 2}
