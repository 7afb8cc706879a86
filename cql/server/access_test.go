package server

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	"net"
	"strings"
	"testing"
	"time"

	gocql "github.com/apache/cassandra-gocql-driver/v2"
)

func admitAnn(user, password string) bool { return user == "ann" && password == "s3cret" }

// Check only looks at an address, so nothing here opens a socket.
func TestCheck(t *testing.T) {
	for ip, local := range map[string]bool{"127.0.0.1": true, "::1": true, "": false, "0.0.0.0": false, "::": false, "192.0.2.1": false} {
		for _, c := range []struct {
			Config
			anywhere bool
		}{
			{Config{}, false},
			{Config{Authenticate: admitAnn}, false},
			{Config{TLS: &tls.Config{}}, false},
			{Config{Authenticate: admitAnn, TLS: &tls.Config{}}, true},
			{Config{AllowInsecure: true}, true},
		} {
			err := c.CheckAddr(&net.TCPAddr{IP: net.ParseIP(ip), Port: 9042})
			equal(t, "refusal of "+ip, errors.Is(err, ErrExposed), !local && !c.anywhere)
		}
	}
	equal(t, "a Unix socket", Config{}.CheckAddr(&net.UnixAddr{Net: "unix", Name: "ebb.sock"}), nil)
}

// claimedListener has an address and no socket.
type claimedListener struct{ closed bool }

func (*claimedListener) Addr() net.Addr            { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)} }
func (*claimedListener) Accept() (net.Conn, error) { return nil, net.ErrClosed }
func (l *claimedListener) Close() error            { l.closed = true; return nil }

func TestServeReturnsErrors(t *testing.T) {
	f := start(t)
	for want, config := range map[error]Config{ErrExposed: {}, net.ErrClosed: {AllowInsecure: true}} {
		var listener claimedListener
		if err := Serve(t.Context(), f.db, &listener, config); !errors.Is(err, want) || !listener.closed {
			t.Errorf("got %v and closed = %v, want %v and a closed listener", err, listener.closed, want)
		}
	}
}

func selfSigned(f *fixture) (server, client *tls.Config) {
	public, private, err := ed25519.GenerateKey(nil)
	f.ok(err)
	template := &x509.Certificate{IPAddresses: []net.IP{f.addr.IP}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	f.ok(err)
	certificate, err := x509.ParseCertificate(der)
	f.ok(err)
	roots := x509.NewCertPool()
	roots.AddCert(certificate)
	return &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}}, &tls.Config{RootCAs: roots}
}

func TestPasswordsOverTLS(t *testing.T) {
	var trust *tls.Config
	log := make(logLines, 100)
	f := start(t, func(f *fixture) {
		f.config = Config{Authenticate: admitAnn, Logger: slog.New(slog.NewTextHandler(log, nil))}
		f.config.TLS, trust = selfSigned(f)
	})
	login := func(password string, secure bool) error {
		cluster := f.cluster()
		cluster.Authenticator = gocql.PasswordAuthenticator{Username: "ann", Password: password}
		if secure {
			cluster.SslOpts = &gocql.SslOptions{Config: trust, EnableHostVerification: true}
		}
		s, err := cluster.CreateSession()
		if err != nil {
			return err
		}
		defer s.Close()
		return s.Query("SELECT key FROM system.local").Exec()
	}
	f.ok(login("s3cret", true))
	if err := login("s3cret?", true); err == nil || !strings.Contains(err.Error(), "password is wrong") {
		t.Errorf("a wrong password gave %v", err)
	}
	if line := <-log; !strings.Contains(line, "login failed") || strings.Contains(line, "s3cret") {
		t.Errorf("the log has %q", line)
	}
	if login("s3cret", false) == nil {
		t.Error("a client without TLS got in")
	}
	f.eventually("the failed handshake was logged", func() bool { return len(log) > 0 && strings.Contains(<-log, "TLS handshake failed") })
}

func TestNothingRunsBeforeLogin(t *testing.T) {
	f := start(t, func(f *fixture) { f.config.Authenticate = admitAnn })
	register := frame(opRegister, func(e *encoder) { e.strings(schemaEvent) })
	for _, early := range [][]byte{queryFrame("DROP KEYSPACE ks"), prepareFrame("DROP KEYSPACE ks"), register, startupFrame} {
		c := f.dial()
		c.want(startupFrame, opAuthenticate)
		c.wantError(early, codeProtocol, "needs a user and a password")
		c.wantClosed()
	}
	for _, token := range []string{"", "ann", "\x00ann\x00", "\x00bob\x00s3cret"} {
		c := f.dial()
		c.want(startupFrame, opAuthenticate)
		c.wantError(frame(opAuthResponse, func(e *encoder) { e.bytes([]byte(token)) }), codeCredentials, "wrong")
		c.wantClosed()
	}
	f.dial().wantError(queryFrame("DROP KEYSPACE ks"), codeProtocol, "STARTUP comes first")
	equal(t, "keyspaces", len(f.db.Schema().Keyspaces), 1)
}

func TestMasks(t *testing.T) {
	for unmask, want := range map[bool]int{false: 0, true: 1234} {
		f := start(t, func(f *fixture) { f.config.Unmask = unmask })
		f.setUp("CREATE TABLE t (k int PRIMARY KEY, pin int MASKED WITH DEFAULT)", "INSERT INTO t (k, pin) VALUES (1, 1234)")
		s := f.connect()
		equal(t, "pin", ints(f, s.Query("SELECT pin FROM t")), []int{want})
		equal(t, "filter allowed", s.Query("SELECT k FROM t WHERE pin = 1234 ALLOW FILTERING").Exec() == nil, unmask)
	}
}
