# Invented entries and messages, written and labelled by a model. The weights of the recall were chosen on this file.
# Under each entry are the messages that it bears on. No entry bears on an unrelated message.
en:
  entries:
    The staging database is Postgres 15 on db-stage.internal, port 5433; migrations run with `make migrate`.:
    - how do I connect to the staging db?
    - run the migrations please
    User is allergic to shellfish and avoids peanuts. Always check restaurant suggestions for both.:
    - find me a restaurant for Friday night
    - can I eat this shrimp curry?
    The weekly report goes to Priya on Monday mornings as a table, with open tickets first.:
    - draft this week's report
    - what do I owe Priya?
    Blog is built with Hugo and deployed to Cloudflare Pages from the main branch. Drafts live in content/wip.:
    - publish my new blog post
    - the hugo build fails with a template error, any idea?
    User's daughter Mina has swimming lessons on Wednesdays at 16:30; no meetings after 16:00 that day.:
    - can I book a call Wednesday at five?
    - when does Mina swim?
    Prefers pytest with plain asserts; dislikes mocks. Coverage is not a goal.:
    - add tests for the parser
    - should I mock the HTTP client here?
    The NAS backs up photos nightly with restic to Backblaze; the last prune freed 120 GB.:
    - are my photos backed up?
    - restic says the repository is locked
    Car is a 2019 Skoda Octavia; winter tyres are stored at Huber's garage, swap in late October.:
    - where are my tyres?
    - I need wiper blades for the car
    Telegram replies should be short, without markdown tables, since they render badly on the phone.:
    - why does that table look broken on my phone?
    Invoices are numbered YYYY-NNN and sent as PDF on the last working day; VAT is 19%.:
    - make an invoice for the Berlin client
    - what tax rate do I charge?
    Home Assistant runs on the Pi in the hallway. The thermostat entity is climate.living_room.:
    - turn the thermostat down
    - it's too cold in here
    User is learning Portuguese, level A2, and wants corrections explained in English.:
    - let's practise some Portuguese
    - correct my sentence
    The API rate limit of the weather service is 60 calls an hour, so cache the forecast for 15 minutes.:
    - I keep getting 429 from the weather endpoint
    Git commits use the imperative mood, are signed, and never go straight to main.:
    - commit these changes
    User's cat Miso takes thyroid pills twice a day; the vet is Dr. Okafor.:
    - book the vet
    - did the cat get her medicine?
    'Flights: aisle seat, no red-eyes, Star Alliance if the price is within 10%.':
    - find a flight to Lisbon in May
  unrelated:
  - hi
  - thanks, that's great
  - what is the capital of Mongolia?
  - explain how a hash map works
  - write a haiku about autumn
  - translate 'good morning' into French
  - what's 17 times 23?
  - tell me a joke
  - summarise this article on coral reefs
  - how do I reverse a list in Rust?
  - who won the world cup in 2014?
  - I'm feeling tired today, any advice?
  - what is the main idea of stoicism?
  - open the pod bay doors
zh:
  entries:
    测试环境的数据库是 MySQL 8，端口 3307，迁移脚本放在 db/migrations。:
    - 测试库怎么连？
    - 帮我跑一下迁移
    用户对海鲜过敏，也不吃香菜，推荐餐厅时要注意。:
    - 周五晚上找个餐厅
    - 这道虾我能吃吗
    周报每周一上午发给王经理，用表格，先列未完成的工单。:
    - 帮我写这周的周报
    - 王经理那边要交什么
    博客用 Hexo 搭建，部署在阿里云，草稿放在 source/_drafts。:
    - 把新文章发到博客上
    - hexo 生成报错了
    女儿朵朵每周三下午四点半上游泳课，那天四点后不要安排会议。:
    - 周三五点能约个会议吗
    - 朵朵几点游泳
    照片每晚用 restic 备份到群晖，保留最近三十天。:
    - 我的照片有备份吗
    车是 2020 款比亚迪汉，保险每年三月到期。:
    - 车险什么时候续
    - 给我的车买个雨刷
    微信回复要简短，不要用表格，手机上显示不好。:
    - 为什么手机上表格乱了
    发票抬头是星河科技有限公司，每月最后一个工作日开票，税率 6%。:
    - 给客户开张发票
    - 税率是多少
    家里的猫叫年糕，每天早晚各吃一次甲状腺药。:
    - 猫今天吃药了吗
    - 年糕该去复查了
    用户在学日语，N3 水平，希望用中文解释语法。:
    - 我们练练日语吧
    - 这个语法是什么意思
    订机票选靠过道的座位，不坐红眼航班，优先国航。:
    - 订一张去成都的机票
    股票只看不买，关注半导体和新能源板块，收盘后推送摘要。:
    - 今天收盘怎么样
    - 大盘如何
    早上只喝绿茶，下午两点后不碰咖啡。:
    - 给我点杯咖啡
    - 买点什么茶好
  unrelated:
  - 你好
  - 谢谢，太好了
  - 蒙古的首都是哪里
  - 解释一下哈希表的原理
  - 写一首关于秋天的诗
  - 讲个笑话
  - 十七乘二十三等于几
  - 总结一下这篇关于珊瑚礁的论文
  - 今天有点累怎么办
  - 三国演义的作者是谁
  - 地球到月亮有多远
  - 如何学好高等数学
