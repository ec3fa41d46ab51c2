# Invented entries and messages, written and labelled by a model. Nothing was tuned on this file, and nothing may be.
# Under each entry are the messages that it bears on. No entry bears on an unrelated message.
en:
  entries:
    Production runs on Kubernetes in the Frankfurt cluster. Roll back with `helm rollback shop`; never edit live objects.:
    - the release is broken - roll it back
    - which cluster is production on?
    User's mother Helga turns 70 on 14 March. She likes orchids and crime novels.:
    - gift ideas for my mother?
    - what should I get mum for her birthday?
    The newsletter goes out through Buttondown every second Thursday, to about 1,800 subscribers.:
    - when is the next newsletter due?
    - how many people subscribe?
    Python projects use uv and ruff; line length 100. Do not suggest poetry.:
    - set up a new Python project for me
    - which linter do we use?
    The landlord is Mr. Brandt. Rent of 1,240 euros is due on the third, and repairs go through his portal.:
    - the tap is dripping - write to the landlord
    - how much is the rent again?
    'User trains for a half marathon in September: long run on Sundays, left knee is sensitive to hills.':
    - plan my training for next week
    - my knee hurts after yesterday
    Obsidian vault is in ~/notes; daily notes are named by ISO date and meeting notes link to the project page.:
    - save this to my notes
    - put that in obsidian
    The scraper for tender notices breaks when the site shows its cookie banner; Playwright must click it first.:
    - the scraper returned nothing today
    - playwright times out on the tenders page
    User is vegetarian, cooks for two, and has no oven, only an induction hob and an air fryer.:
    - what can I cook tonight?
    - give me a lasagne recipe
    Standup is at 09:15 Lisbon time on Google Meet; Tomasz leads it and wants blockers first.:
    - prepare my standup update
    - what does Tomasz expect from me?
    The printer is a Brother HL-L2350 at 192.168.1.40; duplex jams with heavy paper.:
    - print this double-sided
    - the printer is stuck again
    Domain names are registered at Porkbun and DNS is at deSEC. The certificates renew through Caddy.:
    - add a DNS record for the shop
    - my certificate has expired
    'User''s thesis is about soil moisture sensing; citations in APA 7, managed in Zotero. Supervisor: Prof. Adeyemi.':
    - format these citations
    - help me with chapter two of the thesis
    Podcast episodes are edited in Reaper, normalised to -16 LUFS, and uploaded as 96 kbps mono.:
    - export the new episode
    - how loud should the audio be?
    Savings go into a world index ETF on the first of each month. User does not want stock tips.:
    - should I buy Nvidia stock?
    - where do my savings go?
    'The Discord bot must not post in #general; alerts go to #ops-alerts, at most once an hour.':
    - send an alert about the disk
    - tell everyone on discord
    User plays bass in a band that rehearses on Tuesday evenings in Marek's basement.:
    - am I free Tuesday evening?
    - remind me to bring new strings to rehearsal
    Customer Northwind needs CSV exports with semicolons and Latin-1 encoding, or their importer fails.:
    - export the orders for Northwind
    - their import shows garbled umlauts
    The tomatoes on the balcony are watered by a timer; fertilise every ten days from June.:
    - my tomato leaves are turning yellow
    - who waters the plants while I'm away?
    Passport expires in August 2027. User holds Irish citizenship and needs no visa for the EU.:
    - do I need a visa for Vietnam?
    - are my travel documents still valid?
    Slides use the dark company template, one idea a slide, and no animations.:
    - make slides for the board
    - turn this into a presentation
    The GPU box has a 3090 with 24 GB; fine-tuning jobs are queued with tsp and logged to MLflow.:
    - start a fine-tuning run
    - will a 70B model fit on my GPU?
    Dentist is Dr. Lindqvist on Harbour Street; user prefers early appointments and is nervous about injections.:
    - book a dentist appointment
    - I have a toothache
    Emails to clients are formal, signed 'Kind regards, Sam', and never sent without approval.:
    - reply to this client
    - email them that we are late
  unrelated:
  - good morning
  - ok, go ahead
  - how tall is Kilimanjaro?
  - explain quantum entanglement simply
  - write a limerick about a penguin
  - what is the difference between TCP and UDP?
  - convert 5 miles to kilometres
  - who painted Guernica?
  - recommend a science fiction film
  - how do vaccines work?
  - sort these names alphabetically
  - what does 'ubiquitous' mean?
  - why is the sky blue?
  - no, that's wrong, try again
  - what day is it?
  - give me a regex for hex colours
  - how long did the Roman empire last?
  - is a whale a fish?
  - what are the rules of chess castling?
  - how many people live in Peru?
zh:
  entries:
    生产环境在杭州的 Kubernetes 集群上，回滚用 helm rollback，不要直接改线上对象。:
    - 这次发布有问题，赶紧回滚
    - 生产集群在哪
    用户的妈妈三月十四日过七十大寿，喜欢兰花和越剧。:
    - 给妈妈买什么礼物好
    - 我母亲生日送点啥
    公众号每两周的周四推送一次，标题不超过二十个字。:
    - 下一篇公众号什么时候发
    - 帮我起个标题
    Python 项目统一用 uv 和 ruff，行宽 100，不要推荐 poetry。:
    - 新建一个python项目
    - 代码检查用哪个工具
    房东是陈先生，房租每月三号交，四千二百元，维修要先发微信给他。:
    - 水龙头漏水了，跟房东说一声
    - 租金多少来着
    用户在备战九月的半程马拉松，周日长跑，左膝上坡会疼。:
    - 安排下周的跑步训练
    - 昨天跑完膝盖疼
    笔记都放在 Obsidian 里，日记按日期命名，会议纪要要链接到项目页。:
    - 把这段存到笔记里
    - 整理一下刚才的会议纪要
    招标公告的爬虫遇到验证码会失败，需要先用 Playwright 登录。:
    - 爬虫今天没抓到数据
    - 有没有新的招标信息
    用户吃素，平时做两个人的饭，家里没有烤箱，只有电磁炉和空气炸锅。:
    - 今晚做什么饭
    - 给我一个烤蛋糕的配方
    每天九点一刻在飞书开站会，老周主持，先说阻塞问题。:
    - 准备一下站会发言
    - 老周想听什么
    打印机是兄弟 2350，地址 192.168.1.40，厚纸双面打印会卡纸。:
    - 把这个文件打印出来
    - 又卡纸了
    域名在腾讯云注册，解析用 DNSPod，证书由 Caddy 自动续期。:
    - 给商城加一条域名解析
    - 网站证书过期了
    毕业论文研究土壤湿度传感，参考文献用国标格式，导师是刘教授。:
    - 整理一下参考文献
    - 论文第二章怎么写
    播客用 Reaper 剪辑，响度调到 -16 LUFS，上传到小宇宙。:
    - 导出新一期播客
    - 音量应该调多大
    每月一号定投沪深300指数基金，用户不想听个股推荐。:
    - 这个月定投了吗
    - 茅台现在能买吗
    告警只发到钉钉运维群，每小时最多一次，不要发大群。:
    - 磁盘满了发个告警
    - 在钉钉上通知大家
    用户在乐队弹贝斯，每周二晚上在阿杰家排练。:
    - 周二晚上我有空吗
    - 提醒我排练带琴弦
    客户北风贸易要求导出的 CSV 用 GBK 编码，否则打开是乱码。:
    - 给北风导出订单
    - 对方说文件乱码
    阳台的番茄用定时器浇水，六月起每十天施一次肥。:
    - 西红柿叶子发黄了
    - 出差的时候谁浇水
    护照二〇二七年八月到期，有日本五年多次签证。:
    - 去日本要办签证吗
    - 我的证件还有效吗
    幻灯片用公司的深色模板，每页一个要点，不加动画。:
    - 做一份给董事会的幻灯片
    - 把这个做成PPT
    显卡是 3090，显存 24G，微调任务排队运行，日志记在 MLflow。:
    - 开始微调模型
    - 我的显卡跑得动 70B 吗
    牙医是口腔医院的林医生，用户喜欢约早上的号，怕打麻药。:
    - 帮我约牙医
    - 我牙疼
    给客户的邮件要正式，落款写李明，发送前必须先确认。:
    - 回复这个客户
    - 发邮件说我们要延期
  unrelated:
  - 早上好
  - 好的，继续
  - 珠穆朗玛峰有多高
  - 简单解释一下量子纠缠
  - 写一首关于企鹅的打油诗
  - TCP和UDP有什么区别
  - 五英里是多少公里
  - 清明上河图是谁画的
  - 推荐一部科幻电影
  - 疫苗的原理是什么
  - 把这些名字按拼音排序
  - 天空为什么是蓝色的
  - 不对，再试一次
  - 今天星期几
  - 写个匹配颜色值的正则
  - 唐朝持续了多少年
  - 鲸鱼是鱼吗
  - 象棋里马怎么走
  - 秘鲁有多少人口
  - 画蛇添足是什么意思
