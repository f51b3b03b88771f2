package upstream

import "testing"

func TestAURLIsRefusedOrElseHasItsWholePassword(t *testing.T) {
	for _, password := range []string{"a@b", "a@b@c", "1/b", "a/b", "1?b", "1?b=c", "a@b?c=d", "a@b/c", "a@b,c", "1#b", "a%b", "a:b", "a b"} {
		config, err := parseURL("postgres://tine:" + password + "@127.0.0.1/shop")
		if err == nil && config.ConnConfig.Password != password {
			t.Errorf("the password %q is read as %q, for the host %q", password, config.ConnConfig.Password, config.ConnConfig.Host)
		}
	}
	for _, url := range []string{"postgres://me%40corp:a%40b@127.0.0.1/shop", "postgres:///shop?host=/home/me@corp&user=me@corp&password=a@b"} {
		if err := CheckURL(url); err != nil {
			t.Errorf("%s: %v", url, err)
		}
	}
}
