# @package _global_
# The table, network and ten folds of Salehi Amiri et al. (2024), with a fair control added.
defaults:
  - override /data: variant_table
  - override /model: variant_paper_mlp
  - override /transfer: variants
  - override /cv: kfold

protocol: the paper's protocol
data:
  as_published: true
cv:
  folds: 10
  shuffle_seed: 42
transfer:
  order: ${data.order}
  steps: ${model.network.steps}
  rehearsal: 0.0
rivals:
  scratch: {model: variant_paper_mlp}
parts:
  Alpha: {data: {variant: Alpha}}
  Beta: {data: {variant: Beta}}
  Gamma: {data: {variant: Gamma}}
  Delta: {data: {variant: Delta}}
  Omicron: {data: {variant: Omicron}}
analyses:
  - _target_: outbreaklab.papers.variant_paper.PaperGain
    # The paper's Table 5. Alpha appears only in the authors' notebook.
    published:
      Alpha: [3125083, 7085688]
      Beta: [2736003, 6315651]
      Gamma: [5135502, 12279910]
      Delta: [3992971, 9111415]
      Omicron: [33699864, 85570950]
  - _target_: outbreaklab.explain.explanation.Explanation
