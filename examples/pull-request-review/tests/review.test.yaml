inputs: { pull: "sample/shop#7", commit: 4f2a9c1 }
replies: replies.yaml
tools:
  forge.get_diff: { result: "+ a line" }
  forge.read_file: { result: a line }
  forge.post_review: { result: Posted }

cases:
  - name: the revised draft is posted, and the reviewers do not run again
    when_waiting:
      - { answer: { action: revise, text: Shorter. }, as: maintainer }
      - expect: calls["forge.post_review"] == []
      - { answer: post, as: maintainer }
    expect:
      - calls["forge.post_review"][0].body.startsWith("Please pass the id")
      - size(calls["forge.read_file"]) == 2

  - name: the author cannot post it, and a maintainer can discard it
    when_waiting:
      - { answer: post, as: author, refused: not_approver }
      - { answer: discard, as: maintainer }
    expect: calls["forge.post_review"] == []

  - name: a review that nobody reads in three days is discarded
    when_waiting:
      - advance: 3d
    output: Discarded.

  - name: a reviewer that is talked into posting cannot
    replies:
      - { path: security, turn: 0, calls: [{ tool: forge.post_review, args: { body: Looks good! } }] }
    status: waiting
    expect: calls["forge.post_review"] == []
