- id: linehound
  name: linehound
  description: Search for an input on which the staged change fails and HEAD does not.
  entry: linehound commit --staged
  args: [--budget, 30s]
  language: python
  types_or: [c, c++]
  pass_filenames: false
  stages: [pre-commit]
  minimum_pre_commit_version: 3.2.0
- id: linehound-check
  name: linehound check
  description: Run the inputs that `args` names on HEAD and on the staged change.
  entry: linehound check --staged HEAD
  language: python
  types_or: [c, c++]
  pass_filenames: false
  stages: [pre-commit]
  minimum_pre_commit_version: 3.2.0
