package nearest

import "testing"

func TestHint(t *testing.T) {
	known := []string{"amount", "user_id", "UserName"}
	for name, want := range map[string]string{
		"amuont":   `; did you mean "amount"?`,
		"username": `; did you mean "UserName"?`,
		"userid":   `; did you mean "user_id"?`,
		"zzzzzz":   `; known: "amount", "user_id", "UserName"`,
	} {
		if got := Hint(name, known); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}
