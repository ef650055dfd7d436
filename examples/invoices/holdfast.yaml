# HOLDFAST_MODEL, in the environment or in .env, beats this script of replies.
model: script/replies.yaml

users:
  controller: { roles: [finance] }
  treasurer: { roles: [finance] }

tools:
  sql: { database: books.db }

# Questions and their reminders go to stderr. A `slack` or a `webhook` entry goes beside this one.
announce:
  - log: true
