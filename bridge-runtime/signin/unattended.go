package signin

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
)

// assertionTime is how long a signed assertion is good for. It is used at once.
const assertionTime = 5 * time.Minute

// signInAlone gets a token by the client credentials grant, with no user.
func (f *flow) signInAlone(ctx context.Context, a *authority, scopes []string) (record, error) {
	settings := f.entry.OAuth
	if settings.ClientID == "" || settings.ClientSecret == "" && settings.PrivateKeyFile == "" {
		return record{}, errors.New(`client credentials need "clientId", and "clientSecret" or "privateKeyFile"`)
	}
	r := record{
		TokenURL: a.TokenEndpoint, Resource: a.resource, Scopes: scopes,
		Client: client{ID: settings.ClientID, AuthMethod: authMethod(a, settings.ClientSecret != "")},
	}
	params := url.Values{}
	if len(scopes) > 0 {
		params.Set("scope", strings.Join(scopes, " "))
	}
	if settings.PrivateKeyFile != "" {
		assertion, err := signAssertion(settings.PrivateKeyFile, settings.ClientID, a.Issuer)
		if err != nil {
			return record{}, fmt.Errorf(`"privateKeyFile": %w`, err)
		}
		r.Client.AuthMethod = methodNone
		params.Set("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer")
		params.Set("client_assertion", assertion)
	}
	err := f.grant(ctx, &r, params)
	return r, err
}

// signAssertion returns the JWT by which a client proves itself (RFC 7523).
func signAssertion(keyFile, clientID, issuer string) (string, error) {
	key, err := readKey(keyFile)
	if err != nil {
		return "", err
	}
	now, encode := time.Now(), base64.RawURLEncoding.EncodeToString
	claims, err := json.Marshal(map[string]any{
		"iss": clientID, "sub": clientID, "aud": issuer, "jti": rand.Text(), "iat": now.Unix(), "exp": now.Add(assertionTime).Unix(),
	})
	if err != nil {
		return "", err
	}
	algorithm, sign := signer(key)
	if sign == nil {
		return "", errors.New("the key must be RSA or P-256")
	}
	signed := encode([]byte(`{"typ":"JWT","alg":"`+algorithm+`"}`)) + "." + encode(claims)
	digest := sha256.Sum256([]byte(signed))
	signature, err := sign(digest[:])
	return signed + "." + encode(signature), err
}

func signer(key any) (algorithm string, sign func(digest []byte) ([]byte, error)) {
	if key, ok := key.(*rsa.PrivateKey); ok {
		return "RS256", func(digest []byte) ([]byte, error) { return rsa.SignPKCS1v15(nil, key, crypto.SHA256, digest) }
	}
	if key, ok := key.(*ecdsa.PrivateKey); ok && key.Curve == elliptic.P256() {
		return "ES256", func(digest []byte) ([]byte, error) {
			r, s, err := ecdsa.Sign(rand.Reader, key, digest)
			if err != nil {
				return nil, err
			}
			return append(r.FillBytes(make([]byte, 32)), s.FillBytes(make([]byte, 32))...), nil
		}
	}
	return "", nil
}

func readKey(path string) (any, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	// openssl ecparam writes the curve's parameters before the key.
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		switch block.Type {
		case "PRIVATE KEY":
			return x509.ParsePKCS8PrivateKey(block.Bytes)
		case "RSA PRIVATE KEY":
			return x509.ParsePKCS1PrivateKey(block.Bytes)
		case "EC PRIVATE KEY":
			return x509.ParseECPrivateKey(block.Bytes)
		}
	}
	return nil, fmt.Errorf("%s holds no unencrypted private key in PEM", path)
}
