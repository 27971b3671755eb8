package expr

import (
	"math"
	"strings"

	"github.com/sighost/sighost/sdk/value"
)

// function is a row of the function table.
type function struct {
	usage    string
	takes    []*operandType
	optional int  // how many of the last arguments may be left out
	variadic bool // the last argument may be repeated
	gives    kinds
	// fixedCost says that its work does not grow with its arguments.
	fixedCost bool
	// prepare, if set, does once what needs only constant arguments.
	prepare func(*node) error
	// apply gets arguments of the declared types. Reading them once is paid for.
	apply func(call) (value.Value, bool)
}

func types(each ...*operandType) []*operandType { return each }

var functions = functionTable([]*function{
	{usage: "if(condition, a, b)", takes: types(aBool, anything, anything), prepare: prepareIf},
	{usage: "omit()", gives: kindAny, apply: omit},

	{usage: "number(x)", takes: types(aNumberOrBool), gives: kindNumber, apply: toNumber},
	{usage: "int(x)", takes: types(aNumberOrBool), gives: kindInt, apply: rounding(math.Trunc)},
	{usage: "floor(x)", takes: types(aNumber), gives: kindInt, apply: rounding(math.Floor)},
	{usage: "ceil(x)", takes: types(aNumber), gives: kindInt, apply: rounding(math.Ceil)},
	{usage: "round(x) or round(x, digits)", takes: types(aNumber, aWholeNumber), optional: 1, gives: kindNumber, apply: round},
	{usage: "div(a, b)", takes: types(aNumber, aNumber), gives: kindInt, apply: calculating(divideWhole)},
	{usage: "abs(x)", takes: types(aNumber), gives: kindNumber, apply: abs},
	{usage: "sqrt(x)", takes: types(aNumber), gives: kindDouble, apply: sqrt},
	{usage: "pow(x, y)", takes: types(aNumber, aNumber), gives: kindNumber, apply: calculating(power)},
	{usage: "exp(x)", takes: types(aNumber), gives: kindDouble, apply: exp},
	{usage: "log(x) or log(x, base)", takes: types(aNumber, aNumber), optional: 1, gives: kindDouble, apply: logarithm},
	{usage: "min(list) or min(a, b, …)", takes: types(aNumberOrList), variadic: true, gives: kindNumber, apply: extreme(-1)},
	{usage: "max(list) or max(a, b, …)", takes: types(aNumberOrList), variadic: true, gives: kindNumber, apply: extreme(1)},
	{usage: "sum(list) or sum(a, b, …)", takes: types(aNumberOrList), variadic: true, gives: kindNumber, apply: sum},
	{usage: "mean(list) or mean(a, b, …)", takes: types(aNumberOrList), variadic: true, gives: kindDouble, apply: mean},

	{usage: "rms(list)", takes: types(aList), gives: kindDouble, apply: statistic(rms)},
	{usage: "stddev(list)", takes: types(aList), gives: kindDouble, apply: statistic(stddev)},
	{usage: "percentile(list, p)", takes: types(aList, aNumber), gives: kindDouble, apply: percentile},
	{usage: "spectrum(list)", takes: types(aList), gives: kindList, apply: spectrum},
	{usage: "band_rms(list, rate_hz, low_hz, high_hz)", takes: types(aList, aNumber, aNumber, aNumber), gives: kindDouble, apply: bandRMS},

	{usage: "from_base64(text)", takes: types(aString), gives: kindBytes, apply: fromBase64},
	{usage: "from_hex(text)", takes: types(aString), gives: kindBytes, apply: fromHex},
	{usage: "to_hex(bytes)", takes: types(someBytes), gives: kindString, apply: toHex},
	{usage: "unpack(bytes, offset, type)", takes: types(someBytes, aWholeNumber, aString), gives: kindNumber, fixedCost: true, prepare: prepareUnpack, apply: unpack},
	{usage: "bit(x, n)", takes: types(aWholeNumber, aWholeNumber), gives: kindBool, apply: bit},
	{usage: "bits(x, lowest, count)", takes: types(aWholeNumber, aWholeNumber, aWholeNumber), gives: kindInt, apply: bits},

	{usage: "len(x)", takes: types(aSized), gives: kindInt, apply: length},
	{usage: "keys(map)", takes: types(aMap), gives: kindList, apply: keys},
	{usage: "entries(map)", takes: types(aMap), gives: kindList, apply: entries},
	{usage: "merge(a, b, …)", takes: types(aMap), variadic: true, gives: kindMap, apply: merge},
	{usage: "concat(a, b, …)", takes: types(anything), variadic: true, gives: kindString | kindList, apply: concat},
	{usage: "slice(x, start) or slice(x, start, end)", takes: types(aSequence, aWholeNumber, aWholeNumber), optional: 1, gives: kindString | kindBytes | kindList, apply: slice},
	{usage: "map(list, EXPRESSION)", takes: types(aList, anything), gives: kindList, prepare: prepareLoop},
	{usage: "filter(list, CONDITION)", takes: types(aList, aBool), gives: kindList, prepare: prepareLoop},

	{usage: "text(x)", takes: types(anything), gives: kindString, apply: toText},
	{usage: "split(text, separator)", takes: types(aString, aString), gives: kindList, apply: split},
	{usage: "join(list, separator)", takes: types(aList, aString), gives: kindString, apply: join},
	{usage: "lower(text)", takes: types(aString), gives: kindString, apply: mapping(strings.ToLower)},
	{usage: "upper(text)", takes: types(aString), gives: kindString, apply: mapping(strings.ToUpper)},
	{usage: "trim(text)", takes: types(aString), gives: kindString, apply: mapping(trim)},
	{usage: "replace(text, old, new)", takes: types(aString, aString, aString), gives: kindString, apply: replace},
	{usage: "matches(text, pattern)", takes: types(aString, aString), gives: kindBool, prepare: preparePattern, apply: matches},
	{usage: "parse_json(text)", takes: types(aString), gives: kindAny, apply: parseJSON},
	{usage: "to_json(x)", takes: types(anything), gives: kindString, apply: toJSON},

	{usage: "now()", gives: kindInt, apply: now},
	{usage: "time()", gives: kindInt, apply: signalTime},
	{usage: "parse_time(text), perhaps with a layout and then a zone", takes: types(aString, aString, aString), optional: 2, gives: kindInt, prepare: prepareTimeParser, apply: parseTime},
	{usage: "format_time(ms), perhaps with a layout and then a zone", takes: types(aTime, aString, aString), optional: 2, gives: kindString, prepare: prepareTimeFormat, apply: formatTime},
})

func functionTable(rows []*function) map[string]*function {
	byName := map[string]*function{}
	for _, f := range rows {
		name, _, _ := strings.Cut(f.usage, "(")
		byName[name] = f
	}
	return byName
}

func (f *function) takesCount(count int) bool {
	return count >= len(f.takes)-f.optional && (f.variadic || count <= len(f.takes))
}

func (f *function) argumentType(i int) *operandType { return f.takes[min(i, len(f.takes)-1)] }

// call is a function's call in progress.
type call struct {
	env  *Env
	node *node
	args []value.Value
}

func evalCall(n *node, env *Env) (value.Value, bool) {
	base := len(env.values)
	defer env.dropValues(base)
	cost := callCost
	for i, operand := range n.operands {
		argument, decided := operand.evalAs(env, n.function.argumentType(i))
		if !decided {
			return undecided()
		}
		env.values = append(env.values, argument)
		if !n.function.fixedCost {
			cost += argument.Size() * byteCost
		}
	}
	affordable := env.spend(cost)
	if !affordable {
		return undecided()
	}
	v, decided := n.function.apply(call{env, n, env.values[base:]})
	if decided && v.Size() > value.MaxWireSize {
		return env.fail(n, tooLarge)
	}
	return v, decided
}

func (c call) fail(detail string) (value.Value, bool) { return c.env.fail(c.node, detail) }

// unfit notes that argument i is not what is needed.
func (c call) unfit(i int, needed string) (value.Value, bool) {
	return c.env.unfit(c.node.operands[i], c.args[i], needed)
}

func (c call) calculated(v value.Value, f fault) (value.Value, bool) {
	return c.env.calculated(c.node, v, f)
}
