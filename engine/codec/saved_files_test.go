package codec

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

const sales = "name text, amount decimal"

func TestTabbedQuotes(t *testing.T) {
	for _, format := range []Format{TSV, CSV} {
		runBodyCases(t, format, []bodyCase{
			{name: "never closed", body: "b\ta\n\"x\t1\ny\t2\n", rows: `1,"\"x"; 2,"y"`},
			{name: "text follows", body: "b\ta\n\"Weird Al\" Y\t1\n\"z\t2\n\"y\"\t3\n", rows: `1,"\"Weird Al\" Y"; 2,"\"z"; 3,"y"`},
			{name: "closed in another column", fields: "b text, c text", body: "b\tc\n\"x\t1\ny\t2\nz\t5\"\n", rows: `"\"x","1"; "y","2"; "z","5\""`},
			{name: "closed on its line", fields: "b text, c text", body: "b\tc\n\"x\t5\"\n", rows: `"\"x","5\""`},
			{name: "closed in its column", body: "b\ta\n\"x\t1\ny\t2\n5\"\t3\n", refused: "line 2: ambiguous rows"},
			{name: "with an empty pair between", body: "a\tb\n1\t\"x\n2\t\"\"\n3\t5\"\n", refused: "line 2: ambiguous rows"},
			{
				name: "closed many rows later", body: "b\ta\n\"x\t1\n" + strings.Repeat("y\t2\n", 8) + "5\"\t3\n",
				rows: `1,"\"x"; ` + strings.Repeat(`2,"y"; `, 8) + `3,"5\""`,
			},
			{name: "closed in the last column", body: "a\tb\n1\t\"x\n2\t5\"\n", refused: "line 2: ambiguous rows"},
			{
				name: "as Excel writes", body: "a\tb\r\n1\t\"x\ny\"\r\n2\t\"say \"\"hi\"\"\"\r\n3\t\"p\tq\nr\"\r\n",
				rows: `1,"x\ny"; 2,"say \"hi\""; 3,"p\tq\nr"`,
			},
		})
	}
}

func TestTotals(t *testing.T) {
	const above, kept = "name,amount\nann,10.5\nbob,20\n", `"ann",10.5; "bob",20`
	const wide, wideRows = "day,name,qty,price\n2026-01-01,ann,4,2\n2026-01-02,bob,7,3\n", `"2026-01-01","ann",4,2; "2026-01-02","bob",7,3`
	const wideFields = "day date?, name text, qty int, price decimal"
	cases := []bodyCase{
		{name: "as money", body: above + "Total,$30.50\n", rows: kept, notes: `line 4 was left out as a row of totals: its "amount"`},
		{name: "rounded", body: "name,amount\na,3.33\nb,3.33\nc,3.33\nTotal,10.00\n", rows: `"a",3.33; "b",3.33; "c",3.33`, notes: "line 5 was left"},
		{name: "of one row", fields: wideFields, body: "day,name,qty,price\n2026-01-01,a,4,2\nTotal,,4,2\n", rows: `"2026-01-01","a",4,2`, notes: "line 3 was left"},
		{name: "after its number", body: "amount,name\n10,a\n20,b\n30,Total\n", rows: `"a",10; "b",20`, notes: "line 4 was left"},
		{name: "in the second text", fields: "a text, b text, n int", body: "a,b,n\nx,p,4\nx,q,7\nx,Total,11\n", rows: `"x","p",4; "x","q",7`, notes: "line 4 was left"},
		{
			name: "of a cloud bill", fields: "product text, cost decimal", rows: `"a",10.5; "b",2.25`, ignored: "type", notes: "line 4 was left|line 5 was left",
			body: "product,type,cost\na,LineItem,10.5\nb,LineItem,2.25\n,InvoiceTotal,12.75\n,StatementTotal,12.75\n",
		},
		{name: "kept", settings: Settings{KeepsTotals: true}, body: above + "Total,30.5\n", rows: kept + `; "Total",30.5`},
		{
			name: "subtotals of two levels", rows: `"a",1; "b",4; "c",7; "d",9; "e",20; "f",30`,
			body:  "name,amount\na,1\nb,4\nEast Total,5\nc,7\nd,9\nWest Total,16\nUS Total,21\ne,20\nf,30\nSubtotal,50\nEU Total,50\nGrand Total,71\n",
			notes: "line 4 was left|line 7 was left|line 8 was left|line 11 was left|line 12 was left|line 13 was left",
		},
		{name: "of each file", body: above + "Total,30.5\n" + above + "Total,30.5\n", rows: kept + "; " + kept, notes: "line 4 was left|line 8 was left"},
		{name: "in a date's column, with an average", fields: wideFields, body: wide + "Total,,11,2.5\n", rows: wideRows, notes: "line 4 was left"},
		{name: "in the second column", fields: wideFields, body: wide + ",Total,11,5\n", rows: wideRows, notes: "line 4 was left"},
		{name: "in a column that no field takes", fields: "amount decimal", body: above + "Total,30.5\n", rows: "10.5; 20", ignored: "name", notes: "line 4 was left"},
		{name: "that differ", fields: wideFields, body: wide + ",Total,99,9\n", refused: "line 4: ambiguous row: it looks like a row of totals"},
		{name: "below an invalid row", body: above + "cy,x\nTotal,35\n", rows: kept, rejected: []string{"line 4 <- cy,x", "line 5: ambiguous row <- Total,35"}},

		{name: "a customer", body: above + "Total,5\n", rows: kept + `; "Total",5`, notes: "line 4 may be a row of totals"},
		{name: "a customer of a longer name", body: above + "Total Wine,5\nTotally,35.5\n", rows: kept + `; "Total Wine",5; "Totally",35.5`},
		{name: "a sum by chance", body: above + "cy,30.5\n", rows: kept + `; "cy",30.5`},
		{name: "an id that is a sum", fields: "id int, name text", body: "id,name\n1,a\n2,b\n3,Total\n", rows: `1,"a"; 2,"b"; 3,"Total"`, notes: "line 4 may be"},
		{name: "an empty text in a short series", body: "name,amount\nx,1\ny,2\n,3\n", rows: `"x",1; "y",2; "",3`, notes: "line 4 may be"},
		{name: "a null in a series of tens", fields: "b text?, a int", body: "b,a\nx,10\ny,20\n,30\n", rows: `"x",10; "y",20; null,30`, notes: "line 4 may be"},
		{name: "a null in a short series", fields: "b text?, a int", body: "b,a\nx,1\ny,2\n,3\n", rows: `"x",1; "y",2; null,3`, notes: "line 4 may be"},
		{name: "no label, where that is usual", body: "name,amount\n,10.5\nbob,20\n,30.5\n", rows: `"",10.5; "bob",20; "",30.5`},
	}
	for _, label := range []string{"Total", "TOTAL:", " Total ", "Grand Total", "Total (2)", "Summe", "Total général", "ИТОГО", "合計", "** Total **", ""} {
		cases = append(cases, bodyCase{name: "labelled " + label, body: above + label + ",30.5\n,\n", rows: kept, notes: "line 4 was left out"})
	}
	runBodyCases(t, CSV, withFields(sales, cases))
}

func TestARowThatMayBeTotalsIsNeitherCountedNorDropped(t *testing.T) {
	var cases []bodyCase
	for name, c := range map[string][2]string{
		"beside an average":     {"name text, qty int, price decimal", "name,qty,price\na,10,2\nb,20,3\nTotal,30,2.5"},
		"after an id":           {"id int, name text, n int", "id,name,n\n1,a,10\n2,b,20\n3,c,5\n4,Total,35"},
		"with a date":           {"name text, day date, n int", "name,day,n\na,2026-01-01,4\nb,2026-01-02,7\nTotal,2026-01-02,11"},
		"of zero":               {sales, "name,amount\na,10\nb,-10\nTotal,0"},
		"equal to the only row": {sales, "name,amount\nShell,50\nTotal,50"},
		"with a longer name":    {sales, "name,amount\na,10\nb,20\nTotal Wine,30"},
		"called All":            {sales, "name,amount\na,10.5\nb,20\nAll regions,30.5"},
		"with no label":         {"name text?, amount int", "name,amount\na,12\nb,25\n,37"},
		"with only a currency":  {sales + ", unit text", "name,amount,unit\na,10.5,USD\nb,20,USD\n,30.5,USD"},
	} {
		refusal := fmt.Sprintf("line %d: %s", strings.Count(c[1], "\n")+1, errMayBeTotals)
		cases = append(cases, bodyCase{name: name, fields: c[0], body: c[1], refused: refusal})
	}
	runBodyCases(t, CSV, append(cases, bodyCase{
		name: "and the next subtotal starts after it", fields: sales, body: "name,amount\na,5\nEast Total,5\nb,7\nc,9\nWest Total,16\n",
		rows: `"a",5; "b",7; "c",9`, rejected: []string{"line 3: ambiguous row <- East Total,5"}, notes: "line 6 was left",
	}))
}

func withFields(fields string, cases []bodyCase) []bodyCase {
	for i := range cases {
		if cases[i].fields == "" {
			cases[i].fields = fields
		}
	}
	return cases
}

func TestNotesAreBounded(t *testing.T) {
	body := "name,amount\n" + strings.Repeat("a,1\nb,2\nTotal,3\n", mostNotes+5)
	notes := mustDecode(t, NewDecoder("in", fieldsOf(t, sales)), body, Options{Format: CSV}).Notes
	if len(notes) != mostNotes+1 || notes[mostNotes] != "and 5 more such lines" {
		t.Errorf("notes = %q", notes)
	}
}

func TestLaterHeaders(t *testing.T) {
	const texts = "city text, zip text?"
	runBodyCases(t, CSV, []bodyCase{
		{name: "the same", body: "a,b\n1,x\na,b\n2,y\n", rows: both},
		{name: "with a mark and quotes", body: "a,b\n1,x\n\ufeff\"a\",\"b\"\r\n2,y\n", rows: both},
		{name: "in another order", body: "a,b\n1,x\nB,c,A\ny,,2\n", rows: both, ignored: "c"},
		{name: "of text alone", fields: texts, body: "city,zip\nx,1\ncity,zip\ny,2\n\ufeffZip,City\n3,z\n", rows: `"x","1"; "y","2"; "z","3"`},
		{name: "of one field", fields: "city text", body: "n,city\n1,x\nn,city\n2,y\n", rows: `"x"; "y"`, ignored: "n"},
		{name: "of one column", fields: "city text", body: "city\nx\ncity\nCity\n", rows: `"x"; "City"`, notes: "line 3 was left out"},
		{name: "a field's name as a value", fields: texts, body: "city,zip\ncity,1\ncity,\n", rows: `"city","1"; "city",null`},
		{name: "that lacks a field", body: "a,b\n1,x\na,c\n", refused: "line 3"},
	})
}

func TestDecimalMarks(t *testing.T) {
	amounts := func(separator string, cells ...string) string {
		return "n" + separator + "x\n" + strings.Join(cells, separator+"\n") + separator + "\n"
	}
	point, comma := Settings{DecimalMark: Point}, Settings{DecimalMark: Comma}
	cases := withFields("n decimal", []bodyCase{
		{name: "unsettled", body: amounts(";", "7", "2.500"), refused: `line 3, field "n": "2.500" is ambiguous`},
		{name: "unsettled and skipped", body: amounts(";", "7", "2.500"), rows: "7", rejected: []string{"line 3 <- 2.500;"}},
		{name: "a comma follows", body: amounts(";", "2.500", "1,5"), rows: "2500; 1.5"},
		{name: "a comma follows many", body: amounts(";", append(slices.Repeat([]string{"2.500"}, 20), "1,5")...), rows: strings.Repeat("2500; ", 20) + "1.5"},
		{name: "a point follows", body: amounts(";", "1.500", "2,500", "0.125"), rows: "1.500; 2500; 0.125"},
		{name: "two groups settle it", body: amounts(";", "1.250.000", "2.500"), rows: "1250000; 2500"},
		{name: "both marks", body: amounts(";", "1,5", "2.25", "2.500"), refused: "decimal_mark"},
		{name: "the usual mark", body: amounts(";", "2,500"), rows: "2.500"},
		{name: "an int", fields: "n int", body: amounts(";", "2,000"), refused: "ambiguous"},
		{name: "set to comma", settings: comma, body: amounts(";", "2.500", "1,5"), rows: "2500; 1.5"},
		{name: "set to point", settings: point, body: amounts(";", "2.500", "2,500"), rows: "2.500; 2500"},
		{name: "against the setting", settings: comma, body: amounts(";", "2.5"), refused: `not a number with the source's decimal_mark, ","`},
		{name: "with commas between cells", body: amounts(",", "2.500"), rows: "2.500"},
		{name: "quoted thousands", body: amounts(",", `"1,250"`), refused: "ambiguous"},
		{name: "quoted thousands and a point", body: amounts(",", `"1,250"`, "3.5"), rows: "1250; 3.5"},
		{name: "a count", fields: "n int", body: amounts(",", `"1,250"`), rows: "1250"},
		{name: "dollars", body: amounts(",", `"$1,250"`), rows: "1250"},
		{name: "dollars between semicolons", body: amounts(";", "$2,500"), refused: "ambiguous"},
		{name: "euros between tabs", body: amounts("\t", "2.500 €"), refused: "ambiguous"},
		{name: "tabs and commas", body: amounts("\t", "2.500", "1.234,5"), rows: "2500; 1234.5"},
		{name: "two currencies", body: amounts(",", "$1", "2", "€3"), options: Options{SkipInvalid: true}, refused: `line 4, field "n": the column has two currencies`},
	})
	for i := range cases {
		cases[i].ignored = "x"
	}
	runBodyCases(t, CSV, cases)
}

func TestMoney(t *testing.T) {
	var cases []bodyCase
	for cell, want := range map[string]string{
		"$12,000.50 ": "12000.50", "(3.25)": "-3.25", "($3.25)": "-3.25", " $(3.25)": "-3.25", "-$3.25": "-3.25", "$-3.25": "-3.25", "3.25-": "-3.25",
		"\u22123.25": "-3.25", "1.234,56\u00a0€": "1234.56", "1\u202f234,5 zł": "1234.5", "CHF 1'234.50": "1234.50", "₹1,23,456.00": "123456.00",
		"R$ 5,40": "5.40", "3.25 USD": "3.25", "Rs.500": "500", "12,- kr.": "12", " $-   ": "0", "$.5": "0.5", "+7": "7", "1,5E3": "1500",
		"-": "", "(-3)": "", "(3": "", "--3": "", "$3€": "", "12%": "", "5K": "", "3 M€": "", "1,23.5": "", "1.2.2024": "", "1 2": "", "3.25 CR": "", "1,234.5,6": "",
		"2026-01": "", "about 5": "",
	} {
		c := bodyCase{name: cell, fields: "n decimal", body: "n\n\"" + cell + "\"\n", rows: want}
		if want == "" {
			c.refused = "is not a decimal"
		}
		cases = append(cases, c)
	}
	runBodyCases(t, CSV, cases)
}

func TestNullWords(t *testing.T) {
	const fields = "s text?, n int?, d date?, b bool? default=true, j json?"
	named := Settings{Nulls: []string{"NULL", "N/A", "-999"}}
	runBodyCases(t, CSV, withFields(fields, []bodyCase{
		{name: "the usual", body: "s,n,d,b,j\n\\N,\\N,\\N,\\N,\\N\nNULL,NULL,null,Null,NULL\n", rows: `null,null,null,true,null; "NULL",null,null,true,null`},
		{name: "named", settings: named, body: "s,n,d\nNULL,-999,N/A\nnull,-99,\n", rows: `null,null,null,true,null; "null",-99,null,true,null`},
		{name: "not named", body: "n\nN/A\n", refused: "list it in the source's nulls"},
		{name: "a backslash", body: "s\n\\Name\n", rows: `"\\Name",null,null,true,null`},
		{name: "a required number", fields: "n int", body: "n\nNULL\n", refused: `is required, but its cell is "NULL"`},
		{name: "required text", fields: "s text", body: "s\n\\N\n", refused: "stands for null"},
	}))
}

func TestLooseNames(t *testing.T) {
	runBodyCases(t, JSON, withFields("user_id int?", []bodyCase{
		{name: "keys", body: `{"userId":1} {"User ID":2} {"USER-ID":3} {"user.id":4}`, rows: "1; 2; 3; 4"},
		{name: "headers", options: Options{Format: CSV}, body: "User ID\n1\n", rows: "1"},
		{name: "two headers", options: Options{Format: CSV}, body: "User ID,userId\n1,2\n", refused: "two columns"},
		{name: "the nearer wins", body: `{"USER_ID":1,"userId":2}`, rows: "1", ignored: "userId"},
		{name: "two fields fit", fields: "a_bc int?, ab_c int?, n int", body: `{"n":0,"abc":1,"A_BC":2}`, rows: "2,null,0", ignored: "abc"},
		{name: "at the ends they count", fields: "id int?, n int", body: `{"n":0,"_id":{}}`, rows: "null,0", ignored: "_id"},
		{name: "in a path", fields: "n int? path=user_info.first_n", body: `{"userInfo":{"firstN":1}}`, rows: "1"},
	}))
}

func TestEnvelopes(t *testing.T) {
	records, nested := Settings{Path: []PathStep{{Key: "Records"}}}, Settings{Path: []PathStep{{Key: "data"}, {Key: "items"}}}
	const list = "[" + first + "," + second + "]"
	runBodyCases(t, JSON, []bodyCase{
		{name: "one", settings: records, body: `{"n":[{"Records":[1]},"]"], "Records": ` + list + `, "next": null}`, rows: both},
		{name: "several", settings: records, body: `{"Records":[` + first + "]}\n\ufeff{\"Records\":[]}{}{\"Records\":null}\n" + `{"records":` + second + "}", rows: both},
		{name: "an array of them", settings: records, body: `[{"Records":[` + first + `]},{"Records":[` + second + "]}]", rows: both},
		{name: "nested", settings: nested, body: `{"items":[5],"data":[{"items":[` + first + `]},{"items":[` + second + "]}]}", rows: both},
		{name: "larger than a tuple", settings: records, options: Options{MaxTupleBytes: len(first)}, body: `{"Records":` + list + "}", rows: both},
		{name: "a bad element", settings: records, body: "{\"Records\":[" + first + ",\n5]}", rows: `1,"x"`, rejected: []string{"line 2, tuple 2: a tuple must <- 5"}},
		{name: "another key", settings: nested, body: "{\"data\":\n{\"rows\":[]}}", refused: `line 2: the object that ends here has no key "items"`},
		{name: "no array", settings: records, body: `{"Records":"none"}`, refused: "here is a JSON string"},
		{name: "cut short", settings: records, body: `{"Records":[` + first, refused: "ends in the middle"},
		{name: "a trailing comma", settings: records, body: `{"Records":[` + first + ",]}", refused: "malformed JSON"},
		{name: "too deep", settings: records, body: `{"x":` + strings.Repeat("[", 200), refused: "limit of 100 levels"},
		{name: "CSV has none", settings: records, options: Options{Format: CSV}, body: "a,b\n1,x\n2,y\n", rows: both},

		{name: "no path", fields: "a int?", body: `{"Records":` + list + "}", refused: `none of the source's fields: its keys are "Records"; if the tuples are the elements of "Records"`},
		{name: "no path, and a required field", body: `{"data":{"items":` + list + "}}", refused: `the elements of "data.items"`},
		{name: "no path, and large", options: Options{MaxTupleBytes: 20}, body: `{"Records":` + list + "}", refused: "as its path"},
		{name: "no keys, or a null", fields: "a int?", body: `{} {"a":null,"c":1}`, rows: "null; null", ignored: "c"},
		{name: "headers make the tuple", fields: "e text header=e, a int?", options: withHeaders(JSON, "e", "ping"), body: `{"zen":1}`, rows: `"ping",null`, ignored: "zen"},
	})
}

func TestAMessageMayBeAnEnvelope(t *testing.T) {
	d := Settings{Path: []PathStep{{Key: "Records"}}}.NewDecoder("in", fieldsOf(t, "a int, b text"))
	m := d.NewMessages(Options{})
	rejected := append(m.AddAll([]byte(`{"Records":[`+first+`,{"a":3},`+second+`]}`)), m.AddAll([]byte(`{"Records":[`+first+`]`))...)
	if rows := rowsOf(t, m.Table()); rows != both || len(rejected) != 2 || string(rejected[0].Raw) != `{"a":3}` || rejected[0].Item != 2 {
		t.Errorf("got %s and %+v", rows, rejected)
	}
	if again := d.NewRereader(); again.Add([]byte(first), rejected[0].Syntax) != nil || rowsOf(t, again.Table()) != `1,"x"` {
		t.Error("the letter of an element is not read again as a tuple")
	}
}

func TestALetterIsReadAgainAsItsFileWas(t *testing.T) {
	for settling, want := range map[string]string{"1,5": "2500", "1.5": "2.500"} {
		body := "b;n\n1;7\nn;b\n2.500;x\n" + settling + ";1\n"
		letter := mustDecode(t, NewDecoder("in", fieldsOf(t, "n decimal, b int")), body, Options{Format: CSV, SkipInvalid: true}).Rejected[0]
		again := NewDecoder("in", fieldsOf(t, "n decimal, b text")).NewRereader()
		if invalid := again.Add(letter.Raw, letter.Syntax); invalid != nil || rowsOf(t, again.Table()) != want+`,"x"` {
			t.Errorf("with %s: got %s, %v", settling, rowsOf(t, again.Table()), invalid)
		}
	}
}

func TestALaterPieceCannotChangeTheMarkInSilence(t *testing.T) {
	d := NewDecoder("in", fieldsOf(t, "n decimal, b text"))
	carry := mustDecode(t, d, "n;b\n2,500;x\n", Options{Format: CSV, IsPiece: true}).Carry
	_, err := d.Decode([]byte("n;b\n7;x\n1,250.50;x\n"), Options{Format: CSV, IsPiece: true, Carry: carry, SkipInvalid: true})
	wantRefusal(t, err, `line 3: a number here has the decimal mark "."`)
}

func TestCountsInTheWrongUnit(t *testing.T) {
	var cases []bodyCase
	for _, c := range [][3]string{
		{"timestamp format=unix_ms", "1735689600", "!with the format unix it is 2025-01-01"},
		{"timestamp format=unix_ms", "1735689600.25", "!format unix it"},
		{"date format=unix_ms", "1735689600", "!format unix it"},
		{"timestamp format=unix_us", "1735689600", "!format unix it"},
		{"timestamp format=unix_us", "1735689600000", "!format unix_ms it"},
		{"timestamp format=unix_ns", "1735689600", "!format unix it"},
		{"timestamp format=unix_ns", "1735689600000000", "!format unix_us it"},
		{"timestamp format=unix", "1735689600000", "!looks like unix_ms"},
		{"timestamp format=unix_ms", "0", `"1970-01-01T00:00:00Z"`},
		{"timestamp format=unix_ms", "3600000", `"1970-01-01T01:00:00Z"`},
		{"timestamp format=unix", "1735689", `"1970-01-21T02:08:09Z"`},
		{"date format=unix_ms", "1641600000", `"1970-01-20"`},
		{"date", "45658", "!spreadsheet's serial number"},
		{"timestamp", "45658.5", "!spreadsheet's serial number"},
		{"timestamp", "20250601", "!looks like %Y%m%d"},
	} {
		for format, body := range map[Format]string{JSON: `{"t":0} {"t":%s}`, CSV: "t\n0\n%s\n"} {
			one := bodyCase{name: c[0] + " " + c[1], fields: "t " + c[0], options: Options{Format: format}, body: fmt.Sprintf(body, c[1])}
			if !strings.Contains(c[0], "format") {
				one.body = strings.Replace(strings.Replace(one.body, `{"t":0}`, "", 1), "\n0", "", 1)
			}
			if part, isRefused := strings.CutPrefix(c[2], "!"); isRefused {
				one.refused = part
			} else if strings.HasPrefix(c[0], "date") {
				one.rows = `"1970-01-01"; ` + c[2]
			} else {
				one.rows = `"1970-01-01T00:00:00Z"; ` + c[2]
			}
			cases = append(cases, one)
		}
	}
	runBodyCases(t, JSON, cases)
	fieldsOf(t, "t timestamp format=unix_ms default=1735689600") // A stored topology may have this.
}
