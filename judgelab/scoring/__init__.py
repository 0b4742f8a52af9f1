"""The pipeline: prefilter, guard, prompt, reply store or judge, parse, rules."""
