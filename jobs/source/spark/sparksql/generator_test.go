//go:build spark

package sparksql

import (
	"cmp"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

func lines(text string) []string { return strings.Split(strings.TrimSpace(text), "\n") }

func alternatives(text string) []string { return strings.Split(text, " ; ") }

// samples has constants of each type, which fill the rows too.
var samples = map[string][]string{
	"int": strings.Fields(`0 1 -1 2 -2 3 -3 5 7 10 100 -100 2147483647 2147483648 -2147483649 4294967297 3037000500 9007199254740993
		9223372036854775807 -9223372036854775807 -9223372036854775808`),
	"float": strings.Fields(`0 -0 1 -1 0.5 -0.5 -0.7 0.3 1.5 2.5 -2.5 2.675 1.005 0.49999999999999994 0.1 99.995 1234.5678 1e-7 1e-200 5e-324 1e200
		1.7976931348623157e308 -1e308 4503599627370497 9223372036854775808 -9223372036854775808 1700000000.1234565 253402300800 -62135596800`),
	"decimal": strings.Fields(`0 0.00 1 -1 1.5 1.50 -1.5 2.5 0.5 -0.5 -0.04 0.005 19.99 100 99.995 -1234.5678 10 3 7.25 0.000000000000000001
		9223372036854775807.5 -9223372036854775808.4 99999999999999999999.999999999999999999`),
	"bool": {"true", "false"},
	"timestamp": strings.Fields(`0001-01-01 0001-01-07T12:00:00Z 1582-10-10T01:02:03Z 1969-12-31T23:59:59.999999Z 1970-01-01 2000-02-29T12:00:00.5Z
		2021-01-03T23:59:59Z 2024-01-31T10:20:30.123456Z 2024-12-30T00:00:00.001Z 2024-03-10T07:00:00Z 2024-03-31T01:30:00Z 2024-11-03T05:30:00Z
		2024-11-03T06:30:00Z 2024-10-27T01:00:00Z 2018-11-04T12:00:00Z 2023-11-05T15:00:00Z 2011-12-30T10:00:00Z 2100-07-01 9999-12-31T23:59:59.999999Z`),
	"text": append(alternatives(`a ; b ; ab ; abc ; aaa ; A ; ok ; , ; a,b,,c, ; the cat  sat ;  a  ; a.b|c ; 50%_\ ; it's ; ${x} ; $1 ; \u0041 ; é ; Straße ; İΣ ΟΔΟΣ ; ſK ; `+
		`😀 ; a😀b😀 ; 日本語 ; product-12 ; x@y.org ; 10.0.0.1 ; 12 ; -7 ; +007 ; 1.50 ; -0.0 ; .5 ; 5. ; 1e3 ; 1.25E-2 ; 1e400 ; 1e-400 ; 0e9 ; 1d ; 0x1p2 ; 1_0 ; ١ ; NaN ; inf ; `+
		`9223372036854775808 ; -9223372036854775808 ; TRUE ; of ; o ; 2024-02-29 ; 2023-02-29 ; 2024-06-01T09:15:00.1234567+05:30 ; 2024-06-01 09:15:00-08 ; `+
		`0001-01-01T00:00:00+01:00 ; 0000-12-31T23:00:00-02 ; 2024-13-01T00:00:00Z ; 2024/6/1 ; epoch`),
		"", "", " ", "a\n", "a\nb\r\n", "\t12\v", "a\u0085b\u00a0", "\x011"),
	"texts":    {`{}`, `{a}`, `{a,b,NULL}`, `{"",ab,é}`, `{NULL}`},
	"ints":     {`{}`, `{1}`, `{1,2,3}`, `{0,NULL,-1}`},
	"decimals": {`{}`, `{1.50,0}`, `{NULL,100,2.5}`},
}

var arrayTypes = map[string]string{"texts": "text[]", "ints": "int[]", "decimals": "decimal[]"}

// constants has what must be a constant. Every one of each is tried.
var constants = map[string][]string{
	"any":      strings.Fields(`<int> <float> <decimal> <text> <bool> <timestamp>`),
	"op":       strings.Fields(`= <> < <= > >=`),
	"digits":   strings.Fields(`0 1 2 -1 17 18`),
	"unit":     strings.Fields(`microseconds milliseconds second minute hour day week month quarter year`),
	"part":     strings.Fields(`microseconds ms second minute hour day week month quarter year decade century millennium dow isodow doy isoyear epoch`),
	"span":     strings.Fields(`microseconds ms second minute hour day epoch`),
	"zone":     strings.Fields(`America/New_York europe/paris America/Sao_Paulo America/Havana Pacific/Apia Asia/Kathmandu PST UTC+5:30`),
	"interval": alternatives(`1 month ; -13 months 2 days ; 90 minutes ; 1 day 00:00:00.000001 ; 9000 years`),
	"cut":      {" ", ",", "", ".", "|", "aa", "😀", `\`},
	"like":     alternatives(`a% ; %b ; %a% ; % ; ab ; _ ; a_b% ; %a%b% ; %\%\_\\ ; \a%_ ; %ß_ ; __ ; %.%`),
	"regexp": alternatives(`[^a-z]+ ; \s+ ; a$ ; (?m)^b|a$ ; \b\w ; . ; a.b ; [sk] ; ^product-[0-9]+$ ; ^(\d+\.){3}\d+$ ; a|ab ; a+? ; \pL{2,} ; ` +
		`[[:punct:]] ; \$\{ ; (ab)?c ; [^😀] ; \x{D83D}|é`),
	"groups": alternatives(`(\w+)@(\w+) ; (a*)(.) ; ^(.*?),(.*)$ ; \d+`),
}

// forms has the ways to make each type. In them, <int> stands for any int, <op> for one of constants, and
// <T> for the same scalar type at each place.
var forms = map[string][]string{
	"bool": lines(`
<T> <op> <T>
<int> <op> <decimal>
<T> is distinct from <T>
<T> is null
<T> in (<T>, <T>)
<T> between <T> and <T>
<int> in (1, 2, 3, 4, 5, 6, 7, 8, null, -1)
<float> in (0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11)
<decimal> not in (0, 1.5, 2, 3, 4, 5, 6, 7, 8, 9, 10, 100.0)
<text> <op> any(<texts>)
<decimal> <op> all(<decimals>)
<bool> and <bool> and 1 / <int> > 0
<bool> or <bool> or 1 / <int> > 0
not <bool>
<bool> is true
<bool> is not false
<bool> is unknown
<int>::bool
<text>::bool
<text> like '<like>'
<text> ilike '<like>'
<text> ~ '<regexp>'
<text> ~* '<regexp>'
<text> ~ '^a*$'
starts_with(<text>, <text>)
<timestamp> - <timestamp> > interval '<interval>'`),
	"int": append(arithmetic("int", "+ - * / %"), lines(`
mod(<int>, <int>)
<int> / 3
<any>::text::int
<float>::int
<decimal>::int
<bool>::int
length(<text>)
octet_length(<text>)
strpos(<text>, <text>)
cardinality(<texts>)
<ints>[<int>]
width_bucket(<float>, <float>, <float>, 7)
width_bucket(<decimal>, <decimal>, <decimal>, 7)
width_bucket(<int>, array[0, 2, 100])
width_bucket(<float>, array[2.5, 0, 1]::float[])
width_bucket(<decimal>, array[0, 1.5, 10, 100])`)...),
	"float": slices.Concat(arithmetic("float", "+ - * /"), calls("float", "sign ceil floor round trunc sqrt"), lines(`
<int>::float
<decimal>::float
<text>::float
round(<float>, 2)
round(<float>, 0)
date_part('<part>', <timestamp>)
date_part('<span>', <timestamp> - <timestamp>)`)),
	"decimal": slices.Concat(arithmetic("decimal", "+ - * %"), calls("decimal", "sign ceil floor round trunc"), lines(`
mod(<decimal>, <decimal>)
<int> * 1.2
round(<decimal>, <digits>)
trunc(<decimal>, <digits>)
<decimal>::decimal(4, 2)
<text>::decimal
<decimals>[<int>]
extract(<part> from <timestamp>)
extract(<span> from <timestamp> - <timestamp>)`)),
	"text": append(calls("text", "lower upper reverse md5 btrim ltrim rtrim"), lines(`
btrim(<text>, <text>)
ltrim(<text>, <text>)
rtrim(<text>, <text>)
substr(<text>, <int>)
substr(<text>, <int>, <int>)
substring(<text>, <int>)
substring(<text>, <int>, <int>)
left(<text>, <int>)
right(<text>, <int>)
split_part(<text>, <text>, <int>)
split_part(<text>, '<cut>', <int>)
<text> || <any>
concat(<text>, <any>)
concat_ws(<text>, <int>, <text>)
replace(<text>, <text>, <text>)
replace(<text>, 'a', '')
repeat(<text>, <int>)
lpad(<text>, 5)
lpad(<text>, 4, <text>)
rpad(<text>, 4, <text>)
rpad(<text>, 0)
regexp_replace(<text>, '<regexp>', '$1\&0\\')
regexp_replace(<text>, '<regexp>', '-', 'gi')
regexp_replace(<text>, '<groups>', '\21\1\9\x\', 'gs')
regexp_replace(<text>, '<groups>', '[\1]')
array_to_string(<texts>, <text>)
array_to_string(<ints>, <text>, <text>)
<texts>[<int>]`)...),
	"timestamp": lines(`
<timestamp> + interval '<interval>'
<timestamp> - interval '<interval>'
interval '1 year' + <timestamp>
<timestamp> at time zone '<zone>'
<timestamp> at time zone 'UTC' at time zone '<zone>'
date_trunc('<unit>', <timestamp> at time zone 'America/New_York') at time zone 'America/New_York'
date_trunc('<unit>', <timestamp>)
date_trunc('<unit>', <timestamp>, 'America/New_York')
date_trunc('day', <timestamp>, '<zone>')
date_trunc('hour', <timestamp>, '<zone>')
date_bin('7 days 1 minute', <timestamp>, <timestamp>)
to_timestamp(<float>)
<text>::timestamp`),
	"texts": lines(`
string_to_array(<text>, '<cut>')
string_to_array(<text>, ',', <text>)
regexp_split_to_array(<text>, '<regexp>')
regexp_split_to_array(<text>, 'A.', 'qi')
regexp_match(<text>, '<groups>')
array[<text>, <text>]
array_append(<texts>, <text>)
array_cat(<texts>, <texts>)
<text> || <texts>`),
	"ints":     {"generate_series(<int> % 5, <int> % 7)", "<ints> || <ints>", "<ints> || <int>"},
	"decimals": {"array[<decimal>, <int>]", "coalesce(<decimals>, <decimals>)"},
}

// choosingForms make any scalar type.
var choosingForms = lines(`
case when <bool> then <T> when 1 / <int> > 0 then <T> end
case <int> + 1 when 1 then <T> when 6 / <int> then <T> else <T> end
coalesce(<T>, <T>, case when 1 / <int> > 0 then <T> end)
nullif(<T>, <T>)
greatest(<T>, <T>, <T>)
least(<T>, <T>)`)

func arithmetic(t, operators string) []string {
	binary := mapEach(strings.Fields(operators), func(operator string) string { return "<" + t + "> " + operator + " <" + t + ">" })
	return append(binary, calls(t, "- + abs")...)
}

func calls(t, names string) []string {
	return mapEach(strings.Fields(names), func(name string) string { return name + "(<" + t + ">)" })
}

var (
	scalars = strings.Fields("int float decimal text bool timestamp")
	types   = append(strings.Fields("texts ints decimals"), scalars...)
	hole    = regexp.MustCompile(`<\w+>`)
)

// variants returns a form with each of the constants, and each of the types, that it can have.
func variants(form string) (all []string) {
	for _, place := range hole.FindAllString(form, -1) {
		fillings := constants[strings.Trim(place, "<>")]
		if place == "<T>" {
			fillings = constants["any"]
		}
		for _, filling := range fillings {
			all = append(all, variants(strings.ReplaceAll(form, place, filling))...)
		}
		if all != nil {
			return all
		}
	}
	return []string{form}
}

// fieldsPerType is how many fields the rows have of each type, named such as int0.
const fieldsPerType = 3

// onFields fills a form with different fields.
func onFields(form string) string {
	count := 0
	return hole.ReplaceAllStringFunc(form, func(place string) string {
		count++
		return strings.Trim(place, "<>") + strconv.Itoa(count%fieldsPerType)
	})
}

type generator struct{ *rand.Rand }

func (g generator) pick(items []string) string { return items[g.IntN(len(items))] }

func (g generator) constant(t string) string {
	value := "'" + strings.ReplaceAll(g.pick(samples[t]), "'", "''") + "'"
	if g.IntN(10) == 0 {
		value = "null"
	}
	return value + "::" + cmp.Or(arrayTypes[t], t)
}

func (g generator) expression(t string, depth int) string {
	switch {
	case depth <= 0 && g.IntN(5) == 0:
		return g.constant(t)
	case depth <= 0:
		return t + strconv.Itoa(g.IntN(fieldsPerType))
	}
	form := g.pick(forms[t])
	if arrayTypes[t] == "" && g.IntN(4) == 0 {
		form = strings.ReplaceAll(g.pick(choosingForms), "<T>", "<"+t+">")
	}
	return hole.ReplaceAllStringFunc(g.pick(variants(form)), func(place string) string {
		return "(" + g.expression(strings.Trim(place, "<>"), depth-1-g.IntN(2)) + ")"
	})
}
