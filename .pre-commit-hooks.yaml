# pre-commit does not tell a hook its stage, so each stage has an entry of its own.
- id: tbase-delta
  name: "tbase: check for new test failures"
  description: Blocks a push that breaks a test.
  entry: git-tbase hook pre-push
  language: python
  minimum_pre_commit_version: "3.2.0"
  stages: [pre-push]
  always_run: true
  pass_filenames: false
  verbose: true

- id: tbase-baseline
  name: "tbase: baseline after a checkout"
  description: Records the default branch in the background when it is checked out.
  entry: git-tbase hook post-checkout
  language: python
  minimum_pre_commit_version: "3.2.0"
  stages: [post-checkout]
  always_run: true
  pass_filenames: false
  verbose: true

- id: tbase-baseline-merge
  name: "tbase: baseline after a merge"
  description: Records the default branch in the background after a pull or a merge.
  entry: git-tbase hook post-merge
  language: python
  minimum_pre_commit_version: "3.2.0"
  stages: [post-merge]
  always_run: true
  pass_filenames: false
  verbose: true

- id: tbase-baseline-rewrite
  name: "tbase: baseline after a rebase"
  description: Records the default branch in the background after a rebase or an amend.
  entry: git-tbase hook post-rewrite
  language: python
  minimum_pre_commit_version: "3.2.0"
  stages: [post-rewrite]
  always_run: true
  pass_filenames: false
  verbose: true

- id: tbase-ahead
  name: "tbase: judge the commit in the background"
  description: Runs a new commit's tests in the background, so that its push finds the answer ready.
  entry: git-tbase hook post-commit
  language: python
  minimum_pre_commit_version: "3.2.0"
  stages: [post-commit]
  always_run: true
  pass_filenames: false
  verbose: true

- id: tbase-staged
  name: "tbase: check the staged changes for new test failures"
  description: Blocks a commit that breaks a test.
  entry: git-tbase hook pre-commit
  language: python
  minimum_pre_commit_version: "3.2.0"
  stages: [pre-commit]
  always_run: true
  pass_filenames: false
  verbose: true
