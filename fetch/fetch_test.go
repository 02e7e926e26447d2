package fetch

import (
	"compress/gzip"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/errand-go/errand"
	"github.com/errand-go/errand/chat"
	et "github.com/errand-go/errand/errandtest"
)

// A web is a server on loopback, behind a dialer that only pretends that hosts have other addresses.
type web struct {
	*httptest.Server
	fetcher  *fetcher
	requests atomic.Int32
}

var addresses = map[string]string{
	"docs.example": "203.0.113.1", "other.example": "203.0.113.2", "xn--bcher-kva.example": "203.0.113.3",
	"inside.example": "10.0.0.7",
}

func newWeb(t testing.TB, handler http.HandlerFunc) *web {
	w := new(web)
	w.Server = httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		w.requests.Add(1)
		if to := r.URL.Query().Get("to"); to != "" {
			http.Redirect(out, r, to, http.StatusFound)
			return
		}
		handler(out, r)
	}))
	t.Cleanup(w.Close)
	w.fetcher = &fetcher{timeout: maxTime, dial: w.pretend(func(host string) string { return addresses[host] })}
	return w
}

func (w *web) pretend(resolve func(host string) string) dialFunc {
	return func(_ context.Context, hostPort string, check func(netip.Addr) error) (net.Conn, error) {
		host, _, _ := net.SplitHostPort(hostPort)
		addr, err := netip.ParseAddr(host)
		if err != nil {
			addr, err = netip.ParseAddr(resolve(host))
		}
		if err == nil {
			err = check(addr)
		}
		if err != nil {
			return nil, err
		}
		return net.Dial("tcp", w.Listener.Addr().String())
	}
}

func serve(contentType, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		_, _ = io.WriteString(w, body)
	}
}

var anyHost = errand.Permissions{Allow: []string{"fetch"}}

// try fetches a URL for a person who approves of everything, and says whether they were asked.
func try(t testing.TB, tool errand.Tool, rules errand.Permissions, address string) (r *chat.Result, asked bool) {
	t.Helper()
	model := et.Script(et.Call("fetch", args{URL: address}), et.Say("done"))
	runner := errand.Runner{
		Agent: &errand.Agent{Model: model, Tools: []errand.Tool{tool}, Permissions: rules},
		Approver: func(_ context.Context, p errand.Pending) errand.Decision {
			asked = true
			return errand.Approve(p.ID)
		},
	}
	res, err := runner.Run(t.Context(), errand.Input{Prompt: "go"})
	if err != nil {
		t.Fatal(err)
	}
	return res.Messages[2].Results()[0], asked
}

func expect(t *testing.T, r *chat.Result, outcome chat.Outcome, text string) {
	t.Helper()
	if r.Outcome != outcome || !strings.Contains(r.Text, text) {
		t.Errorf("got %s: %.500q; want %s with %q", r.Outcome, r.Text, outcome, text)
	}
}

func TestAPageComesAsMarkdown(t *testing.T) {
	w := newWeb(t, serve("text/html", `<title>The  guide</title><style>p{}</style><script>track()</script>
		<h1>Install</h1><p>Run <code>go get</code>, then <a href="../next">read on</a>.<img src="data:image/png;base64,AAAA">
		<ul><li>one<li>two</ul><pre>a  &lt; b</pre><table><tr><td>Size<td>Price<tr><td>S<td>3</table>`))
	r, _ := try(t, w.fetcher.tool(), anyHost, "http://docs.example/a/b/c")
	const want = "Title: The guide\n\n# Install\n\nRun `go get`, then [read on](http://docs.example/a/next).\n\n" +
		"- one\n- two\n\n```\na  < b\n```\n\n| Size | Price |\n|---|---|\n| S | 3 |"
	if r.Text != want {
		t.Errorf("got %q", r.Text)
	}
}

func TestBodies(t *testing.T) {
	for _, c := range []struct {
		contentType, body string
		outcome           chat.Outcome
		want              string
	}{
		{"application/json", `{"a": "<b>"}`, chat.Success, `{"a": "<b>"}`},
		{"text/plain; charset=ISO-8859-1", "caf\xe9 \x80", chat.Success, "café €"},
		{"text/html", "<meta charset='windows-1251'><p>\xe4\xe0", chat.Success, "да"},
		{"text/plain", "\xff\xfeh\x00i\x00", chat.Success, "hi"},
		{"", "<!doctype html><h1>Sniffed</h1>", chat.Success, "# Sniffed"},
		{"text/html", "<script>draw()</script>", chat.Success, "no text"},
		{"text/html; charset=Shift_JIS", "\x93\x56", chat.Success, "天"},
		{"text/html", `<meta http-equiv=Content-Type content="text/html; charset=gb2312">` + "\xd6\xd0", chat.Success, "中"},
		{"text/plain; charset=euc-kr", "\xc7\xd1", chat.Success, "한"},
		{"text/html", "<p>caf\xe9 noir", chat.Success, "café"},
		{"text/plain; charset=nonesuch", "café", chat.Success, "café"},
		{"application/json", strings.Repeat(" ", 2000) + `"café"`, chat.Success, "café"},
		{"application/pdf", "%PDF-1.7", chat.Failed, "not text, but application/pdf"},
	} {
		r, _ := try(t, newWeb(t, serve(c.contentType, c.body)).fetcher.tool(), anyHost, "http://docs.example")
		expect(t, r, c.outcome, c.want)
	}
	r, _ := try(t, newWeb(t, http.NotFound).fetcher.tool(), anyHost, "http://docs.example")
	expect(t, r, chat.Failed, "404 Not Found")
}

func TestALongTextIsPagedFromOneRequest(t *testing.T) {
	text := strings.Repeat("Zeile für Zeile\n", 3000) + strings.Repeat("€", 20_000)
	w := newWeb(t, serve("text/plain", text))
	footer, read := regexp.MustCompile(`\n\[Bytes .* offset=(\d+)\.\]$`), ""
	model := et.Then(func(req *chat.Request) chat.Model {
		in := args{URL: "http://docs.example"}
		for _, r := range et.LastResults(req) {
			read += footer.ReplaceAllString(r.Text, "")
			more := footer.FindStringSubmatch(r.Text)
			if more == nil || len(r.Text) > pageBytes+100 {
				return et.Say("done")
			}
			in.Offset, _ = strconv.Atoi(more[1])
		}
		return et.Call("fetch", in)
	})
	agent := errand.Agent{Model: model, Tools: []errand.Tool{w.fetcher.tool()}, Permissions: anyHost}
	if _, err := agent.Run(t.Context(), "go"); err != nil || read != text || w.requests.Load() != 1 {
		t.Errorf("%d of %d bytes in %d requests: %v", len(read), len(text), w.requests.Load(), err)
	}
}

func TestSizeAndTimeAreBounded(t *testing.T) {
	endless := func(w io.Writer) {
		for chunk := make([]byte, 1<<16); ; {
			if _, err := w.Write(chunk); err != nil {
				return
			}
		}
	}
	for want, handler := range map[string]http.HandlerFunc{
		"larger than the limit": func(w http.ResponseWriter, _ *http.Request) { endless(w) },
		"limit of 10 MiB": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Encoding", "gzip")
			zip := gzip.NewWriter(w)
			_, _ = zip.Write(make([]byte, 2*maxBodyBytes))
			_ = zip.Close()
		},
		"more than 10 times": func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/", http.StatusFound) },
	} {
		r, _ := try(t, newWeb(t, handler).fetcher.tool(), anyHost, "http://docs.example")
		expect(t, r, chat.Failed, want)
	}
	slow := newWeb(t, func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		<-r.Context().Done()
	})
	slow.fetcher.timeout = 50 * time.Millisecond
	r, _ := try(t, slow.fetcher.tool(), anyHost, "http://docs.example")
	expect(t, r, chat.Failed, "took longer than 50ms")
}

func TestAStalledHandshakeIsClosed(t *testing.T) {
	client, server := net.Pipe()
	defer server.Close()
	f := &fetcher{timeout: 200 * time.Millisecond}
	f.dial = func(context.Context, string, func(netip.Addr) error) (net.Conn, error) { return client, nil }
	r, _ := try(t, f.tool(), anyHost, "https://docs.example")
	expect(t, r, chat.Failed, "took longer")
	_ = server.SetReadDeadline(time.Now().Add(10 * time.Second))
	if _, err := io.ReadAll(server); err != nil {
		t.Errorf("the connection is left open: %v", err)
	}
}

func TestATextThatGrowsPastItsLimitIsRefused(t *testing.T) {
	rows := "<tr>" + strings.Repeat("<td colspan=20 rowspan=20>", 100) + strings.Repeat("<tr><td>x", 19)
	if text, err := markdown(new(url.URL), []byte("<table>"+strings.Repeat(rows, 300))); err == nil {
		t.Errorf("%d bytes", len(text))
	}
}

func TestMarkdownIsNotMuchLargerThanItsPage(t *testing.T) {
	for name, page := range map[string]string{
		"spans":  `<table><tr><td colspan=99999999 rowspan=99999999>x`,
		"ragged": "<table><tr>" + strings.Repeat("<td>x", 3000) + strings.Repeat("<tr><td>y", 3000),
		"quotes": strings.Repeat("<blockquote>", 400) + strings.Repeat("<p>line", 3000),
	} {
		text, err := markdown(new(url.URL), []byte(page))
		if err != nil || text == "" || len(text) > 10*len(page)+2000 {
			t.Errorf("%s: %d bytes from %d: %v", name, len(text), len(page), err)
		}
	}
}

func TestRulesNameHosts(t *testing.T) {
	rules := errand.Permissions{
		Allow: []string{"fetch(docs.example)", "fetch(other.example:8080)", "fetch(xn--*)"},
		Deny:  []string{"fetch(*.bad.example)", "fetch(docs.example:443)"},
	}
	for address, want := range map[string]string{
		"http://docs.example/a":             "success unasked",
		"http://DOCS.example.:81/":          "success unasked",
		"http://other.example:8080/":        "success unasked",
		"http://xn--bcher-kva.example/":     "success unasked",
		"http://Bücher.example/":            "success unasked",
		"http://www.ｂad.example/":           "denied unasked",
		"http://r3---a_b.bad.example/":      "denied unasked",
		"http://１０.０.０.１/":                  "failed unasked",
		"https://docs.example/":             "denied unasked",
		"http://other.example/docs.example": "success asked",
		"http://www.BAD.example./":          "denied unasked",
		"http://docs.example@other.example": "failed unasked",
		"file:///notes.txt":                 "failed unasked",
		"http://0x7f.1/":                    "failed unasked",
		"":                                  "failed unasked",
	} {
		r, asked := try(t, newWeb(t, serve("text/plain", "hello")).fetcher.tool(), rules, address)
		if got := string(r.Outcome) + map[bool]string{true: " asked", false: " unasked"}[asked]; got != want {
			t.Errorf("%q: %s (%s)", address, got, r.Text)
		}
	}
}

func TestARedirectObeysTheRules(t *testing.T) {
	for _, c := range []struct {
		allow, deny []string
		to          string
		outcome     chat.Outcome
		want        string
	}{
		{nil, nil, "/b", chat.Success, "[Redirected to http://docs.example/b]"},
		{nil, nil, "http://other.example/b", chat.Failed, `fetch(url="http://other.example/b")`},
		{[]string{"fetch(other.example)"}, nil, "http://other.example/b", chat.Success, "hello"},
		{[]string{"fetch"}, []string{"fetch(other.*)"}, "http://other.example/b", chat.Failed, "another host"},
		{[]string{"fetch"}, nil, "http://inside.example/", chat.Failed, "private"},
		{[]string{"fetch"}, nil, "http://192.168.0.9/", chat.Failed, "private"},
		{[]string{"fetch(inside.example)"}, nil, "http://inside.example/", chat.Success, "hello"},
		{[]string{"fetch"}, nil, "file:///notes.txt", chat.Failed, "no address to fetch"},
	} {
		w := newWeb(t, serve("text/plain", "hello"))
		r, _ := try(t, w.fetcher.tool(), errand.Permissions{Allow: c.allow, Deny: c.deny}, "http://docs.example/?to="+c.to)
		expect(t, r, c.outcome, c.want)
		if c.outcome == chat.Failed && w.requests.Load() != 1 {
			t.Errorf("the redirect to %s was followed", c.to)
		}
	}
}

func TestOnlyARuleThatNamesItsHostOpensAPrivateAddress(t *testing.T) {
	w := newWeb(t, serve("text/plain", "hello"))
	for _, addr := range []string{
		"127.0.0.9", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.7.7", "100.64.0.1", "0.0.0.0", "224.0.0.1",
		"::1", "::", "fe80::1", "fd00::1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::",
	} {
		w.fetcher.dial = w.pretend(func(string) string { return addr })
		wild := errand.Permissions{Allow: []string{"fetch", "fetch(*)", "fetch(*.example)", "fetch(docs.example:81)"}}
		r, _ := try(t, w.fetcher.tool(), wild, "http://docs.example")
		expect(t, r, chat.Failed, "unless a rule names it: fetch(docs.example)")
		r, asked := try(t, w.fetcher.tool(), errand.Permissions{}, "http://"+net.JoinHostPort(addr, "80"))
		expect(t, r, chat.Failed, "private")
		if asked || w.requests.Load() > 0 {
			t.Fatalf("%s: asked %v, %d requests", addr, asked, w.requests.Load())
		}
	}
	for _, rules := range []errand.Permissions{
		{Allow: []string{"fetch(docs.example)"}}, {Ask: []string{"fetch(docs.example)"}},
	} {
		r, _ := try(t, w.fetcher.tool(), rules, "http://docs.example")
		expect(t, r, chat.Success, "hello")
	}
}

func TestAHostThatChangesItsAddressIsCheckedAgain(t *testing.T) {
	w := newWeb(t, serve("text/plain", "hello"))
	w.fetcher.dial = w.pretend(func(string) string { return []string{"203.0.113.1", "127.0.0.1"}[w.requests.Load()] })
	r, _ := try(t, w.fetcher.tool(), anyHost, "http://docs.example/?to=/b")
	expect(t, r, chat.Failed, "private")
}

func TestTheRealDialerChecksAsItConnects(t *testing.T) {
	w := newWeb(t, serve("text/plain", "hello"))
	w.fetcher.dial = func(ctx context.Context, _ string, check func(netip.Addr) error) (net.Conn, error) {
		return dial(ctx, w.Listener.Addr().String(), check)
	}
	r, _ := try(t, w.fetcher.tool(), anyHost, "http://docs.example")
	expect(t, r, chat.Failed, "private")
	r, _ = try(t, Tool(), anyHost, w.URL)
	expect(t, r, chat.Failed, "private")
	r, _ = try(t, Tool(), errand.Permissions{Allow: []string{"fetch(127.0.0.1)"}}, w.URL)
	expect(t, r, chat.Success, "hello")
	if w.requests.Load() != 1 {
		t.Errorf("%d requests", w.requests.Load())
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"go.dev/doc", "HTTP://Bücher.example.:080/a b?c d#e", "http://[::ffff:1.2.3.4]:1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if u, err := parse(text); err == nil {
			if again, err := parse(u.String()); len(text) < 1000 && (err != nil || again.Host != u.Host) {
				t.Errorf("%q is %v, and then %v (%v)", text, u, again, err)
			}
		}
	})
}

func BenchmarkMarkdown(b *testing.B) {
	const section = `<h2>Title</h2><p>Some <b>words</b> and <a href="/a">a link</a>.</p><ul><li>one<li>two</ul>`
	for _, size := range []int{100_000, maxBodyBytes} {
		page := []byte(strings.Repeat(section, size/len(section)))
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				if _, err := markdown(new(url.URL), page); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestMarkdown(t *testing.T) {
	for page, want := range map[string]string{
		"a<b> bold </b>b<i></i> 10<sup>3</sup>":                                      "a **bold** b 10^3",
		"<ol start=3><li><p>a<ul><li>b<li></ul><li>c</ol>d":                          "3. a\n   - b\n4. c\n\nd",
		"<blockquote><h2>a</h2>b<br>c</blockquote>":                                  "> ## a\n\n> b\n> c",
		"<ul><li>a<pre>b\n\n  c</pre></ul>":                                          "- a\n\n  ```\n  b\n  \n    c\n  ```",
		"2<sup>n+1</sup> x<sub><i>i</i>-1</sub> 10<sup>-3</sup>":                     "2^(n+1) x_(*i*-1) 10^-3",
		"<pre><code class='x language-md'>````\n~~~~<script>a</script></code></pre>": "`````md\n````\n~~~~\n`````",
		"<table><caption>a</caption><tr><td><h1>b</h1><p>c</table>":                  "a\n\n# b\n\nc",
		"<base href=/x/><a href=y><img alt=z src=z.png></a><a href=#t>t</a>": "" +
			"[![z](http://h/x/z.png)](http://h/x/y)t",
		"<table><tr><th colspan=2>a<th>b<tr><td rowspan=2>c<td>d|<p>e<tr><td>f": "" +
			"| a | | b |\n|---|---|---|\n| c | d\\| e |\n| | f |",
		"<table><tr><td>a<td><table><tr><td>b</table></table><!-- c --><svg>d</svg>": "a\n\n| b |\n|---|",
	} {
		if got, err := markdown(&url.URL{Scheme: "http", Host: "h"}, []byte(page)); got != want {
			t.Errorf("%s gives %q, %v", page, got, err)
		}
	}
}

func FuzzMarkdown(f *testing.F) {
	f.Add("<ul><li><a href=a><h1>b</h1></a><table><tr><td rowspan=3>c</table><pre>d</pre>")
	f.Fuzz(func(t *testing.T, page string) {
		if text, _ := markdown(new(url.URL), []byte(page)); len(text) > 100*len(page) {
			t.Errorf("%d bytes from %d", len(text), len(page))
		}
	})
}
