package signin

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// The conformance suite checks a P-256 assertion and its claims.
func TestRSAAssertion(t *testing.T) {
	key, _ := rsa.GenerateKey(rand.Reader, 2048)
	path := filepath.Join(t.TempDir(), "key.pem")
	write := func(kind string) {
		if err := os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: x509.MarshalPKCS1PrivateKey(key)}), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("RSA PRIVATE KEY")
	assertion, err := signAssertion(path, "ci", "https://id.example")
	if err != nil {
		t.Fatal(err)
	}
	parts := strings.Split(assertion, ".")
	header, _ := base64.RawURLEncoding.DecodeString(parts[0])
	signature, _ := base64.RawURLEncoding.DecodeString(parts[2])
	digest := sha256.Sum256([]byte(parts[0] + "." + parts[1]))
	if err := rsa.VerifyPKCS1v15(&key.PublicKey, crypto.SHA256, digest[:], signature); err != nil || !strings.Contains(string(header), `"alg":"RS256"`) {
		t.Errorf("%s: %v", header, err)
	}
	write("ENCRYPTED PRIVATE KEY")
	if _, err := signAssertion(path, "ci", "https://id.example"); err == nil || !strings.Contains(err.Error(), "no unencrypted private key") {
		t.Errorf("got %v", err)
	}
}
