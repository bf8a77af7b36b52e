# The daily COVID-19 bulletins of China's National Health Commission, from 20 January 2020.
dates:
  - '^(?:截至)?(?:(?P<year>\d{4})年)?(?P<month>\d{1,2})月(?P<day>\d{1,2})日(?:0[-—–~]+)?24时'
required: [new_cases]

rules:
  - location: China
    # National lines. Those on Hubei, imported cases, Wuhan or other regions start differently.
    lines: '^(?:(?:截至)?(?:\d{4}年)?(?:\d+月)?\d+日[-—–~\d]+时,(?!新增报告境外|累计报告境外|治愈|我市)|当日|目前)'
    fields: &fields
      new_cases: ['无新增确诊病例', '新增(?:新型冠状病毒感染的肺炎)?确诊病例(?P<value>\d+)例']
      new_deaths: ['新增死亡(?:病例|患者)?(?P<value>\d+)例', '无新增(?:确诊病例[、和]?)?(?:疑似病例[、和]?)?死亡病例']
      new_discharges: ['新增治愈出院(?:病例)?(?P<value>\d+)例', '无新增治愈出院']
      new_suspected: ['新增疑似病例(?P<value>\d+)例', '无新增(?:确诊病例[、和]?)?(?:死亡病例[、和]?)?疑似病例']
      new_severe:
        - '(?:新增重症病例|重症病例(?:较前一日)?增加)(?P<value>\d+)例'
        - '重症病例(?:较前一日)?减少(?P<minus>\d+)例'
        - '重症病例(?:较前一日无变化|与前一日持平|无变化)'
      total_cases: ['累计(?:报告)?(?:新型冠状病毒感染的肺炎)?确诊病例(?P<value>\d+)例']
      total_deaths: ['(?:累计死亡(?:病例)?|重症\d+例,死亡)(?P<value>\d+)例']
      total_discharges: ['(?:累计|已)治愈出院(?:病例)?(?P<value>\d+)例']
      active_cases: ['现有确诊病例(?P<value>\d+)例']
      active_severe: ['(?:其中|现有)重症(?:病例)?(?P<value>\d+)例', '现有确诊病例\d+例\(无重症病例']
      active_suspected: ['(?:现有|共有|累计报告)疑似病例(?P<value>\d+)例', '无现有疑似病例']
      total_tracked: ['追踪到密切接触者(?P<value>\d+)人']
      released: ['(?<!已)解除医学观察(?:的密切接触者)?(?P<value>\d+)人']
      monitored: ['尚在医学观察的密切接触者(?P<value>\d+)人', '有(?P<value>\d+)人正在接受医学观察']

  # From 12 February to 30 April 2020, Hubei has a paragraph of its own.
  - location: Hubei
    lines: '^湖北'
    fields: *fields

  # Before that, its figures stand in brackets after the national ones.
  - location: Hubei
    lines: '^(?:(?:\d{4}年)?\d+月\d+日0|当日)'
    fields:
      new_cases: ['新增(?:新型冠状病毒感染的肺炎)?确诊病例\d+例\([^)]*?湖北省?(?P<value>\d+)例']
      new_deaths: ['新增死亡病例\d+例\(湖北省?(?P<value>\d+)例']
      new_discharges: ['新增治愈出院病例\d+例\(湖北省?(?P<value>\d+)例']
      new_suspected: ['新增疑似病例\d+例\(湖北省?(?P<value>\d+)例']
      new_severe: ['新增重症病例\d+例\(湖北省?(?P<value>\d+)例']
