# Symptom groups 1 to 6. The first condition met wins, and a warning sign lifts the group.
conditions:
  - {group: 6, present: [sob], recorded: [sob_severity]}
  - {group: 5, present: [sob]}
  - {group: 4, present: [fever, fatigue]}
  - {group: 3, present: [fever, diarrhea]}
  - {group: 2, present: [fever]}
otherwise: 1
at_least: {sob: 5, confusion: 5, chest_pain: 4}
