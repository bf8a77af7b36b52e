# Hubei's daily COVID-19 figures of early 2020: ten variables for 59 days, or six for 102.
_target_: outbreaklab.data.sources.hubei.Hubei
variables: ten
target: []
files:
  # Compiled in the GitHub repository audreyqyfu/covid19 (GPL-3.0).
  ten:
    url: https://raw.githubusercontent.com/audreyqyfu/covid19/6d24fe8ae3c26fe5b18f77a16331df2691493553/Data/counts_Hubei.txt
    path: hubei/counts_Hubei.txt
    sha256: d881a84adf1de6f4b23cddf0e16d6448dd2e3fe0a425edc8063bff5aa4e48b85
  # Compiled in zhanglei-pku/COVID-19-SHR-model (no licence stated).
  six:
    url: https://raw.githubusercontent.com/zhanglei-pku/COVID-19-SHR-model/375f4328d27ed07b948e9d08f83466e672bd55bb/hubei.xlsx
    path: hubei/hubei.xlsx
    sha256: 2b09ef392258b847f65cbec99d0c8ac321cdbf0e4e5a281304274679307ff30d
