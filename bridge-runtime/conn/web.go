package conn

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// maxRedirects within one origin, as for a missing trailing slash.
	maxRedirects = 5
	// maxIdleConns keeps a connection for each call of a parallel burst.
	maxIdleConns = 64
	// Node and uvicorn close a connection that was idle for 5 s. A call that
	// meets the close fails, and cannot be repeated, so we close first. Behind
	// TLS there is usually a proxy that waits for a minute.
	plainIdleTime = 4 * time.Second
	tlsIdleTime   = 50 * time.Second
	// connectTime bounds TCP and TLS set-up, which a call's own timeout would
	// let take minutes.
	connectTime = 30 * time.Second
)

// A web makes the HTTP requests to one server, with its credentials.
type web struct {
	conn      *Conn
	url       *url.URL
	transport *http.Transport
}

func newWeb(c *Conn) (*web, error) {
	u, err := url.Parse(c.entry.URL)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New(`its "url" is not an http:// or https:// address`)
	}
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, ForceAttemptHTTP2: true,
		DialContext: (&net.Dialer{Timeout: connectTime}).DialContext, TLSHandshakeTimeout: connectTime,
		MaxIdleConnsPerHost: maxIdleConns, IdleConnTimeout: tlsIdleTime,
	}
	if u.Scheme == "http" {
		transport.IdleConnTimeout = plainIdleTime
	}
	return &web{conn: c, url: u, transport: transport}, nil
}

// An exchange is one HTTP request to make.
type exchange struct {
	method string
	url    *url.URL
	header http.Header
	body   []byte
}

// do returns a response with a 2xx status. Any other is a *statusError.
func (w *web) do(ctx context.Context, x exchange) (*http.Response, error) {
	response, err := w.authorized(ctx, x)
	if err != nil {
		return nil, err
	}
	if response.StatusCode/100 != 2 {
		return nil, w.refusal(response)
	}
	return response, nil
}

// follow follows redirects within the server's origin. http.Client would turn
// a POST into a GET, hand custom headers to any host, and quote the URL.
func (w *web) follow(ctx context.Context, x exchange) (*http.Response, error) {
	for hops := 0; ; hops++ {
		response, err := w.roundTrip(ctx, x)
		if err != nil || response.StatusCode/100 != 3 || response.StatusCode == http.StatusSeeOther {
			return response, err
		}
		target, err := response.Location()
		if err != nil || hops == maxRedirects {
			return response, nil //nolint:nilerr // the caller reports the status
		}
		_ = response.Body.Close()
		if !sameOrigin(x.url, target) {
			return nil, fmt.Errorf(`HTTP %s: the server redirects to %s, another origin, which is sent nothing; if you trust it, make it the entry's "url"`,
				response.Status, address(target))
		}
		x.url = target
	}
}

func (w *web) roundTrip(ctx context.Context, x exchange) (*http.Response, error) {
	var connected atomic.Bool
	traced := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		// The transport starts again only if it wrote nothing the first time.
		GetConn: func(string) { connected.Store(false) },
		GotConn: func(httptrace.GotConnInfo) { connected.Store(true) },
	})
	request, err := http.NewRequestWithContext(traced, x.method, x.url.String(), bytes.NewReader(x.body))
	if err != nil {
		return nil, errors.New("the request's address is not valid")
	}
	request.Header.Set("User-Agent", "pibridge")
	if user := w.url.User; user != nil {
		password, _ := user.Password()
		request.SetBasicAuth(user.Username(), password)
	}
	for name, value := range w.conn.entry.Headers {
		request.Header.Set(name, value)
	}
	maps.Copy(request.Header, x.header)
	request.Host = request.Header.Get("Host")
	response, err := w.transport.RoundTrip(request)
	switch {
	case err == nil:
		return response, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case connected.Load():
		return nil, fmt.Errorf("the connection to %s broke: %w", w.url.Host, err)
	}
	return nil, notSentError{fmt.Errorf(`cannot reach %s: %w; check the entry's "url", and that the server is running`, address(w.url), err)}
}

// isDead reports whether err shows that nobody listens any more. While a call
// other than self is in flight, a server that is shutting down may answer it.
func (w *web) isDead(err error, self *call) bool {
	if !errors.Is(err, syscall.ECONNREFUSED) {
		return false
	}
	c := w.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, k := range c.calls {
		if k != self && k.method != methodListen {
			return false
		}
	}
	return true
}

// sameOrigin also allows the step up from http to https on the usual ports.
func sameOrigin(from, to *url.URL) bool {
	port := func(u *url.URL) string {
		if p := u.Port(); u.Scheme+p != "http80" && u.Scheme+p != "https443" {
			return p
		}
		return ""
	}
	return strings.EqualFold(from.Hostname(), to.Hostname()) && port(from) == port(to) &&
		(from.Scheme == to.Scheme || to.Scheme == "https")
}

// address names a server in a message. Only the origin is safe to show: some
// services put the key in the path.
func address(u *url.URL) string { return u.Scheme + "://" + u.Host }
