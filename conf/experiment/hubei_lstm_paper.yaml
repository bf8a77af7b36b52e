# @package _global_
# Table 1 of Chen et al. (2021): the first 80% of the days train, and the rest test.
defaults:
  - override /data: hubei
  - override /model: lstm_paper

protocol: the paper's single split
data:
  cumulative: false
horizon: 3
cv: {refit_every: 1000, stride: 1}
rivals:
  e2d2: {model: lstm_paper, network: {depth: 2}}
  e1d1_univariate: {model: lstm_paper, joint: false}
  e2d2_univariate: {model: lstm_paper, joint: false, network: {depth: 2}}
parts:
  ten variables: {data: {variables: ten}, cv: {start: "2020-03-05"}}
  six variables: {data: {variables: six}, cv: {start: "2020-04-07"}}
analyses:
  - _target_: outbreaklab.api.analyses.published.Breakdown
    name: paper_table
    by: [target, horizon]
    scores: [mae]
    # The paper's MAE one, two and three days ahead. lstm_paper is its multivariate E1D1.
    published:
      lstm_paper:
        new_cases: [919, 470, 1383]
        total_cases: [842, 3555, 5905]
        new_deaths: [11, 8, 18]
        new_discharges: [594, 320, 184]
        hospital_severe: [670, 215, 84]
        hospital_critical: [130, 58, 55]
        total_deaths: [1579, 1144, 898]
        total_discharges: [689, 626, 27]
        total_tracked: [17487, 5669, 20359]
        total_monitored: [2213, 2889, 2486]
      e2d2:
        new_cases: [687, 1168, 1039]
        total_cases: [2686, 3914, 7866]
        new_deaths: [0, 15, 20]
        new_discharges: [416, 302, 255]
        hospital_severe: [669, 299, 144]
        hospital_critical: [209, 78, 18]
        total_deaths: [1431, 1084, 873]
        total_discharges: [2304, 1526, 3611]
        total_tracked: [398, 17917, 25764]
        total_monitored: [1930, 4426, 5460]
      e1d1_univariate:
        new_cases: [1235, 63, 394]
        total_cases: [5720, 705, 3640]
        new_deaths: [21, 2, 5]
      e2d2_univariate:
        new_cases: [877, 190, 60]
        total_cases: [2814, 1042, 1920]
        new_deaths: [14, 5, 4]
