description: Reviews a pull request from two sides, and posts the review once a maintainer has read it.
inputs:
  pull: { type: string, description: "Such as sample/shop#7" }
  commit: string

triggers:
  github:
    webhook: github
    secret: { $secret: WEBHOOK_SECRET }
    if: >-
      headers["x-github-event"] == "pull_request" && !body.pull_request.draft
      && body.action in ["opened", "synchronize", "ready_for_review"]
    # One review for each commit, however often the event is delivered.
    id: ${body.repository.full_name}#${body.pull_request.number}@${body.pull_request.head.sha}
    with:
      pull: ${body.repository.full_name}#${body.pull_request.number}
      commit: ${body.pull_request.head.sha}

steps:
  diff:
    call: forge.get_diff
    with: &this { pull: "${inputs.pull}", commit: "${inputs.commit}" }

  # Neither reads the other, so they run side by side. A stranger wrote the diff, so all that they can do is read this
  # one commit: the arguments under `with` are hidden from the model.
  security:
    agent: reviewer
    prompt: "Look for security faults.\n\n${steps.diff}"
    tools: [{ name: forge.read_file, with: *this }]
  coverage:
    agent: reviewer
    prompt: "Look for behaviour that no test covers.\n\n${steps.diff}"
    tools: [{ name: forge.read_file, with: *this }]

  # A revision runs this step and the question again. The reviewers keep their results.
  draft:
    again: approval.revise
    agent: editor
    prompt: |
      Findings: ${steps.security.findings + steps.coverage.findings}
      ${feedback == "" ? "" : "Your last draft: " + last.draft + "\nThe maintainer asks: " + feedback}
  approval:
    ask: Post this review on ${inputs.pull}?
    show: ${steps.draft}
    actions: [post, revise, discard]
    approvers: [maintainer]
    timeout: 3d
    default: discard
  posted:
    after: approval.post
    call: forge.post_review
    with: { <<: *this, body: "${steps.draft}" }

output: '${steps.approval.action == "post" ? steps.draft : "Discarded."}'
