package expr_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/sighost/sighost/sdk/expr"
	"github.com/sighost/sighost/sdk/value"
)

// In a form, each @ stands for another expression.
var (
	leaves = []string{
		"input", "input.n", "input.s", "input.xs", "input.m", "input.names", "input.deep", "input.absent",
		"0", "-1", "2.5", "1e308", "-9223372036854775808", "''", "'1'", "'k1'", "true", "false",
	}
	forms = strings.Fields(`(@??@) (@||@) (@&&@) (@==@) (@!=@) (@<@) (@>=@) (@~@) (@+@) (@-@) (@*@) (@/@) (@%@) (!@) (-(@))
		(@).k1 (@)[@] [@,@] {a:@,b:@??omit()} if(@,@,@) number(@) int(@) floor(@) ceil(@) round(@) round(@,@) div(@,@) abs(@) sqrt(@)
		pow(@,@) log(@,@) bit(@,@) min(@,@) max(@) sum(@) mean(@) len(@) keys(@) entries(@) merge(@,@) concat(@,@) slice(@,@) slice(@,@,@)
		text(@) split(@,@) join(@,@) upper(@) trim(@) replace(@,@,@) matches(@,'1') parse_json(@) to_json(@) format_time(@) parse_time(@)
		map(@,[item,@]) map(@,(@)[index]??omit()) filter(@,@~item) exp(@) bits(@,@,@) rms(@) stddev(@) percentile(@,@) spectrum(@) from_base64(@)`)
)

func randomExpression(random *rand.Rand, depth int) string {
	if depth == 0 || random.IntN(4) == 0 {
		return leaves[random.IntN(len(leaves))]
	}
	pieces := strings.Split(forms[random.IntN(len(forms))], "@")
	text := pieces[0]
	for _, piece := range pieces[1:] {
		text += randomExpression(random, depth-1) + piece
	}
	return text
}

// What is computed or indexed at load must agree with what is computed for a signal.
func TestAParameterGivesWhatAnInputOfItsValueGives(t *testing.T) {
	padding := strings.Repeat("x", 300)
	input := signal(t, `{"n":1,"s":"1","xs":[1,null,"2",[0]],"names":["k1","1","`+padding+`"],
		"m":{"k1":{"1":2,"k1":"`+padding+`"},"1":[3]},"deep":`+strings.Repeat("[", 31)+strings.Repeat("]", 31)+`}`)
	literal := expr.Literal(input)
	evaluate := func(text string) (value.Value, error) {
		e, err := expr.Compile(text, expr.Options{MaxLength: expr.MaxProjectLength})
		if e == nil {
			t.Fatalf("%.200s: %v", text, err)
		}
		return e.Value(&expr.Env{Input: input})
	}
	random := rand.New(rand.NewPCG(1, 1))
	decided := 0
	const rounds = 1000
	for range rounds {
		text := randomExpression(random, 3)
		want, wantErr := evaluate(text)
		// Only some are replaced, so that a constant is also looked into by the input.
		got, err := evaluate(strings.Replace(text, "input", literal, 1+random.IntN(3)))
		if (err == nil) != (wantErr == nil) || got.String() != want.String() || (err != nil && err.Error() == "") {
			t.Fatalf("%s gave %v, %v; want %v, %v", text, got, err, want, wantErr)
		}
		if _, err := value.ParseBatch(value.BatchOf(want).Packed()); err != nil {
			t.Fatalf("%s gave no sound value: %v", text, err)
		}
		if err == nil {
			decided++
		}
	}
	if decided < rounds/4 {
		t.Errorf("only %d were decided", decided)
	}
}
