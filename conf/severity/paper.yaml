# The rule behind the labels of Demirbaga et al. (2024), only for reproducing that paper.
# It is unsafe: breathlessness without a recorded grade can land in group 1.
unsafe: true
conditions:
  - {group: 6, present: [sob], recorded: [sob_severity]}
  - {group: 5, present: [sob, fever, fatigue]}
  - {group: 4, absent: [sob], present: [fever, fatigue]}
  - {group: 3, absent: [sob], present: [fever, diarrhea]}
  - {group: 2, absent: [sob], present: [fever]}
otherwise: 1
