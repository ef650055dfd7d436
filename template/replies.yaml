# Each model call takes the first entry whose `match` is in the request.
- {
    match: Feedback to act on,
    text: "Welcome! (A script wrote this second draft. A real model would follow your feedback.)",
  }
- { text: "Hello, and welcome aboard!" }
