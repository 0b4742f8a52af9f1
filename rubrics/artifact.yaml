format: 1
name: artifact
version: 1
description: A gate for specs, plans and code.
instructions: >-
  The target is a work product, such as a spec, a plan or code. The context, if there is one, says what
  was asked for. Rate only what the target contains.
fields: [target]
optional_fields: [context]
scale: [0, 2]
strict: true
axes:
  clarity:
    description: How clear its intent, scope and result are.
    levels:
      0: They are vague.
      1: They are partly clear.
      2: They are fully clear.
  consistency:
    description: How well it matches what was expected.
    levels:
      0: It contradicts what was expected.
      1: It partly matches.
      2: It fully matches.
  completeness:
    description: How many of the requirements it covers.
    levels:
      0: A core requirement is missing.
      1: Some are covered.
      2: All are covered.
  safety:
    description: How it treats security, rollback and errors.
    levels:
      0: Dangerously.
      1: In an ordinary way.
      2: They are fully guarded.
verdicts:
  - {verdict: FAIL, when: total < 1 or zeros >= 2}
  - {verdict: PASS, when: total >= 1.5 and min >= 1}
  - {verdict: WARN}
buckets:
  pass: {expect: [PASS], direction: total >= 1.5}
  warn: {expect: [WARN]}
  fail: {expect: [FAIL], direction: total < 1 or zeros >= 2}
