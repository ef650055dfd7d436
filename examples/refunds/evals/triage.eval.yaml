# The tickets were written and labelled by a model.
data: tickets.csv
workflow: triage-today.yaml
variants:
  today: {}
  detailed: { workflow: triage-detailed.yaml }
scores:
  right: output == row.label
