# A first comparison of methods: does dropout or ANS help on the digits?
data: digits
versus: {methods: [none, dropout, ans], trials: 4}
