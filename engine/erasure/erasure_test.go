package erasure

import "testing"

func parse(t *testing.T, written string) *Value {
	t.Helper()
	v, err := Parse([]byte(written))
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestRawTextMatchesWholeTokens(t *testing.T) {
	for value, cases := range map[string]map[string]bool{
		`"ann"`: {
			"ann": true, "1,ann,x": true, `{"c": "ann"`: true, "ask ann.": true, "c=ann&n=1": true, "anna ann": true, `x\nann`: true, `\u0061nn`: true,
			"anna": false, "joann": false, "ann_b": false, "ann-eu": false, "ann.lee": false, "ann@x.org": false, "éann": false, "Ann": false,
		},
		`7`:             {"7,x": true, "id=7;": true, `"7"`: true, "17": false, "7.5": false, "0.7": false, "-7": false, "c7": false},
		`"a/é \"b\" 😀"`: {`"a\/\u00e9 \"b\" \ud83d\ude00"`: true, `"a/é ""b"" 😀",1`: true, "a/é b 😀": false},
	} {
		for text, want := range cases {
			if got := parse(t, value).IsInRawText([]byte(text)); got != want {
				t.Errorf("%s in %s: got %v", value, text, got)
			}
		}
	}
}

func TestATupleThatHasTheFieldIsJudgedByItAlone(t *testing.T) {
	for _, c := range []struct {
		value, tuple string
		want         bool
	}{
		{`"ann"`, `{"Customer": "ann"}`, true},
		{`"ann"`, `{"customer": ["bo", "ann"]}`, true},
		{`"ann"`, `{"customer": "ann lee"}`, false},
		{`"ann"`, `{"customer": "bo", "note": "ann"}`, false},
		{`"ann"`, `{"note": "for ann"}`, true},
		{`"7"`, `{"customer": 7.0}`, true},
		{`7`, `{"payload": {"customer": "7"}}`, true},
		{`7`, `{"units": 7, "note": "7 apples"}`, false},
		{`7`, `{"customer": "07"}`, false},
		{`"null"`, `{"customer": null}`, false},
		{`"2026-01-01 01:00+01"`, `{"customer": "2026-01-01T00:00:00Z"}`, true},
	} {
		if got := parse(t, c.value).IsInTuple([]byte(c.tuple), []string{"customer"}); got != c.want {
			t.Errorf("%s in %s: got %v", c.value, c.tuple, got)
		}
	}
}

func TestAMessageLosesOnlyText(t *testing.T) {
	if got := parse(t, `"ann"`).Redact(`no row for "ann" or anna, said ann`); got != `no row for "(erased)" or anna, said (erased)` {
		t.Error(got)
	}
	if got := parse(t, `7`).Redact("line 7"); got != "line 7" {
		t.Error(got)
	}
}
