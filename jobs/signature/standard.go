package signature

import (
	"encoding/base64"
	"errors"
	"net/http"
	"strings"
)

const standardHeader, standardIDHeader = "Webhook-Signature", "Webhook-Id"

// standard is the symmetric scheme of Standard Webhooks. It sends "v1,BASE64 v1,BASE64", and signs "ID.SECONDS.BODY".
var standard = Scheme{
	Header: standardHeader, key: standardKey, claim: standardClaim,
	encode: func(digest []byte) string { return "v1," + base64.StdEncoding.EncodeToString(digest) },
	open: func(header http.Header, body []byte) Event {
		return Event{ID: header.Get(standardIDHeader), Body: body}
	},
}

func standardKey(secret string) ([]byte, error) {
	key, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimPrefix(secret, "whsec_"), "="))
	if err != nil || len(key) == 0 {
		return nil, errors.New("a secret of Standard Webhooks is whsec_ and then base64")
	}
	return key, nil
}

func standardClaim(header http.Header) (claim, error) {
	id, seconds := header.Get(standardIDHeader), header.Get("Webhook-Timestamp")
	if id == "" {
		return claim{}, errors.New("the request has no header " + standardIDHeader)
	}
	signedAt, err := parseSeconds(seconds)
	return claim{id + "." + seconds + ".", strings.Fields(strings.Join(header[standardHeader], " ")), signedAt}, err
}
