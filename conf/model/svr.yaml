# Support vector regression.
_target_: sklearn.svm.SVR
kernel: rbf
C: 1.0
gamma: 0.03
epsilon: 0.1
max_iter: 50000

space:
  kernel: {choices: [rbf, poly]}
  degree: {low: 1, high: 3, when: {kernel: poly}}
  C: {low: 0.01, high: 1000.0, log: true}
  gamma: {low: 0.0001, high: 10.0, log: true}
  epsilon: {low: 0.001, high: 1.0, log: true}
