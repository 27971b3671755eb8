package capsules_test

import "testing"

const counter16 = `{"wrap":65536,"max_step":1000}`

func TestAMeterBooksOnlyWhatWasUsed(t *testing.T) {
	for _, c := range []struct {
		properties, counts, total string
		failures                  uint64
		reason                    string
	}{
		{counter16, "[2900,2907,0,2916]", "16", 1, "the count went from 2907 to 0 and then to 2916, which is taken for a glitch"},
		{counter16, "[1000,1300,1100,1400]", "400", 1, "glitch"},
		{counter16, "[62000,0,0]", "0", 1, "the count fell from 62000 to 0, which is taken for a reset"},
		{counter16, "[62000,0,30]", "30", 1, "reset"},
		{counter16, "[65000,65500,164,200]", "736", 0, ""},
		{counter16, "[65000,0,65010]", "10", 1, "glitch"},
		{counter16, "[100,65535,120]", "20", 1, "glitch"},
		{counter16, "[100,5100,5120]", "5020", 0, ""},
		{counter16, "[100,5100,9100,9100]", "9000", 0, ""},
		{`{}`, `[1.5,"2.25",null,"x",1e6]`, "999998.5", 2, "not a number"},
		{`{}`, "[9007199254740992,9007199254740993]", "1", 0, ""},
		{`{}`, "[65500,164,200]", "36", 1, "reset"},
	} {
		run(t, "meter", c.properties, func(b *bench) {
			b.send(d, c.counts)
			got := b.take(d)
			sum := 0.0
			for _, v := range got {
				delta, _ := v.Field("delta")
				number, _ := delta.AsNumber()
				sum += number
			}
			total, _ := got[len(got)-1].Field("total")
			if number, _ := total.AsNumber(); total.String() != c.total || sum != number {
				b.Errorf("%s gave %v", c.counts, got)
			}
			b.wantFailures(c.failures, c.reason)
		})
	}
}

func TestADoubtfulCountIsBookedAtItsOwnTime(t *testing.T) {
	run(t, "meter", counter16, func(b *bench) {
		b.sendTimed(d, "[[10,65500],[20,4]]")
		b.restart(1000)
		b.sendTimed(d, "[[15,65520],[30,10]]")
		b.want(d, `[["@00:10",{"delta":0,"total":0}],["@00:20",{"delta":40,"total":40}],["@00:30",{"delta":6,"total":46}]]`)
		b.want("late", `[["@00:15",65520]]`)
	})
}
