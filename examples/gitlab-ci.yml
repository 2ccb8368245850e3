# Add to .gitlab-ci.yml.
# Replace OWNER with the account that holds your copy of linehound.
linehound:
  image: debian:12
  timeout: 30m
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0"
    LINEHOUND_CACHE: $CI_PROJECT_DIR/.linehound-cache
    LINEHOUND_CACHE_GB: "2"
    LINEHOUND_DEADLINE: 15m
    # In a private project, remove this and list all of linehound-run/ under `paths`.
    LINEHOUND_HIDE_INPUTS: "true"
  cache:
    # One for each merge request, so that no stranger's build can spoil another's.
    key: linehound-$CI_MERGE_REQUEST_IID
    paths: [.linehound-cache]
    when: always
  before_script:
    - apt-get update -qq && apt-get install -qq --yes ca-certificates git make
    - git clone --depth 1 https://gitlab.com/OWNER/linehound.git /opt/linehound
    - make -C /opt/linehound install
    - export PATH="/opt/linehound/.venv/bin:$PATH"
  script:
    - linehound commit "$CI_MERGE_REQUEST_DIFF_BASE_SHA...HEAD" --out linehound-run
  artifacts:
    when: always
    expose_as: linehound
    paths:
      - linehound-run/summary.md
      - linehound-run/report.sarif
    reports:
      junit: linehound-run/junit.xml
