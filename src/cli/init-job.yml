# Validates and tests the flow, with no model key and no GitLab token.
#
# The package named duet on the npm registry is another project. Set the CI/CD variable DUET_PACKAGE_URL to Duet's
# git URL (git+https://...) or to the URL of a tarball made with `npm pack`.
duet:
  stage: test
  image: node:22
  variables:
    # Duet downloads Temporal's executable here, once.
    XDG_CACHE_HOME: $CI_PROJECT_DIR/.cache
  cache:
    key: duet
    paths: [.cache/duet]
  before_script:
    - ': "${DUET_PACKAGE_URL:?Set this CI/CD variable to the git URL or a tarball of Duet}"'
    - mkdir -p /tmp/duet
    - 'echo ''{ "allowScripts": { "better-sqlite3": true } }'' > /tmp/duet/package.json'
    - npm install --prefix /tmp/duet --no-audit --no-fund "$DUET_PACKAGE_URL"
    - export PATH="/tmp/duet/node_modules/.bin:$PATH"
  script:
    - duet validate flow.yml agents --catalog agents
    - duet test --junit duet-junit.xml
  artifacts:
    when: always
    reports:
      junit: duet-junit.xml
