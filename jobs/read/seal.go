package read

import (
	"bytes"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"

	"github.com/tine-stream/tine/jobs/filter"
	"github.com/tine-stream/tine/jobs/joberr"
)

const (
	sealFormat = 1
	nonceBytes = 12
	// sealBlock is what a cursor is padded to a multiple of. Any feed's cursor fits in one, so its length hides its digits too.
	sealBlock = 160
)

// seal encrypts the cursors of one tenant. A place in a feed counts all tenants' tuples, and so does the hidden key of a view
// whose rows are numbered. The key depends on the tenant and not on the token, so a cursor outlasts a short-lived token.
// A nil seal changes nothing.
type seal struct {
	cipher   cipher.AEAD
	nonceKey []byte
}

// sealFor returns nil for an empty tenant.
func (r *Reader) sealFor(ctx context.Context, tenant filter.Tenant) (*seal, error) {
	if len(tenant) == 0 {
		return nil, nil
	}
	secret := r.cursorSecret.Load()
	if secret == nil {
		stored, err := r.store.CursorSecret(ctx)
		if err != nil {
			return nil, joberr.FromStore(err, "")
		}
		secret = &stored
		r.cursorSecret.Store(secret)
	}
	digest := tenant.Digest()
	block, err := aes.NewCipher(keyedHash(*secret, []byte("cipher "+digest)))
	if err != nil {
		return nil, err
	}
	gcm, err := cipher.NewGCM(block)
	return &seal{gcm, keyedHash(*secret, []byte("nonce "+digest))}, err
}

func keyedHash(key, text []byte) []byte {
	hash := hmac.New(sha256.New, key)
	hash.Write(text)
	return hash.Sum(nil)
}

// close gives the same result for the same cursor, so that two answers with one ETag are the same. An empty one stays empty.
func (s *seal) close(cursor string) string {
	if s == nil || cursor == "" {
		return cursor
	}
	return s.encrypt(cursor, keyedHash(s.nonceKey, []byte(cursor))[:nonceBytes])
}

// closeUnlinkable gives another result each time, so that no one can see whether others' tuples have moved a cursor.
func (s *seal) closeUnlinkable(cursor string) string {
	if s == nil || cursor == "" {
		return cursor
	}
	nonce := make([]byte, nonceBytes)
	rand.Read(nonce)
	return s.encrypt(cursor, nonce)
}

func (s *seal) encrypt(cursor string, nonce []byte) string {
	text, _ := base64.RawURLEncoding.DecodeString(cursor) // It comes from encodeCursor.
	text = append(text, bytes.Repeat([]byte(" "), sealBlock-len(text)%sealBlock)...)
	return base64.RawURLEncoding.EncodeToString(s.cipher.Seal(append([]byte{sealFormat}, nonce...), nonce, text, nil))
}

// open undoes close and closeUnlinkable, but for the padding, which JSON allows.
func (s *seal) open(sealed string) (string, error) {
	if s == nil || sealed == "" {
		return sealed, nil
	}
	data, err := base64.RawURLEncoding.DecodeString(sealed)
	if err == nil && len(data) > nonceBytes && data[0] == sealFormat {
		if text, err := s.cipher.Open(nil, data[1:1+nonceBytes], data[1+nonceBytes:], nil); err == nil {
			return base64.RawURLEncoding.EncodeToString(text), nil
		}
	}
	return "", joberr.Errorf(joberr.ErrBadParameter, "cursor: not one that was given to a token with this where; pass it back unchanged")
}
