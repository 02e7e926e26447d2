package fetch

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/net/idna"

	"github.com/errand-go/errand"
)

const maxURLBytes = 8000

var (
	hasScheme    = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+-]*:(\D|$)`)
	hostName     = regexp.MustCompile(`^[a-z0-9_-]+(\.[a-z0-9_-]+)*$`)
	endsInNumber = regexp.MustCompile(`(^|\.)(\d+|0x[0-9a-f]*)$`) // as 0x7f.1, which some resolvers take for an address
	defaultPorts = map[string]string{"http": "80", "https": "443"}
	// hostNames maps names as browsers do, which take such as a_b.example and r3---a.example.
	hostNames = idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false))
)

// parse returns a model's URL with its host in the one spelling that rules see.
func parse(text string) (*url.URL, error) {
	text = strings.TrimSpace(text)
	if !hasScheme.MatchString(text) {
		text = "https://" + text
	}
	u, err := url.Parse(text)
	switch {
	case len(text) > maxURLBytes:
		return nil, errand.Retry("The URL is longer than %d bytes.", maxURLBytes)
	case err != nil || defaultPorts[u.Scheme] == "":
		return nil, errand.Retry("%.200q is no http or https URL.", text)
	case u.User != nil:
		return nil, errand.Retry("A URL cannot have a user name or password.")
	}
	host, ok := canonicalHost(u.Hostname())
	if !ok {
		return nil, errand.Retry("%.200q is no host's name or address.", u.Hostname())
	}
	port, _ := strconv.Atoi(u.Port()) // which is digits, or empty
	if u.Port() != "" && strconv.Itoa(port) != defaultPorts[u.Scheme] {
		host += ":" + strconv.Itoa(port)
	}
	u.Host, u.Fragment, u.RawFragment = host, "", ""
	u.RawQuery = strings.ReplaceAll(u.RawQuery, " ", "%20")
	return u, nil
}

func canonicalHost(host string) (_ string, ok bool) {
	if addr, err := netip.ParseAddr(host); err == nil {
		if addr = addr.Unmap(); addr.Is6() {
			return "[" + addr.String() + "]", addr.Zone() == ""
		}
		return addr.String(), true
	}
	host, err := hostNames.ToASCII(host)
	host = strings.TrimSuffix(host, ".")
	return host, err == nil && hostName.MatchString(host) && !endsInNumber.MatchString(host)
}

// subject returns a URL as rules see it. A rule without a port names every port of its host.
func subject(u *url.URL) errand.Subject {
	host := strings.TrimSuffix(u.Host, ":"+u.Port())
	withPort := host + ":" + cmp.Or(u.Port(), defaultPorts[u.Scheme])
	return errand.Subject{Text: u.Host, Targets: []errand.Target{{Text: host}, {Text: withPort, Hidden: true}}}
}

var (
	// reserved are the ranges that are not public, besides those that package netip knows.
	reserved = prefixes("0.0.0.0/8", "100.64.0.0/10", "168.63.129.16/32", "192.0.0.0/24", "198.18.0.0/15", "240.0.0.0/4",
		"::/96", "::ffff:0:0:0/96", "64:ff9b:1::/48", "2001::/32", "2002::/16", "fec0::/10")
	nat64 = netip.MustParsePrefix("64:ff9b::/96") // whose last four bytes are an IPv4 address
)

func prefixes(texts ...string) (all []netip.Prefix) {
	for _, text := range texts {
		all = append(all, netip.MustParsePrefix(text))
	}
	return all
}

func isPublic(addr netip.Addr) bool {
	addr = addr.Unmap().WithZone("")
	if nat64.Contains(addr) {
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	return addr.IsGlobalUnicast() && !addr.IsPrivate() &&
		!slices.ContainsFunc(reserved, func(p netip.Prefix) bool { return p.Contains(addr) })
}

// checkAddress refuses an address of a URL's host that is not public, unless a rule names that host.
func checkAddress(ctx context.Context, u *url.URL, addr netip.Addr) error {
	if _, named := errand.Permitted(ctx, subject(u)); named || isPublic(addr) {
		return nil
	}
	return errand.Fail(
		"%s is a private, loopback or link-local address, which is refused unless a rule names it: fetch(%[1]s)", u.Host)
}

// checkHost is [checkAddress] for a host whose address is plain to see.
func checkHost(ctx context.Context, u *url.URL) error {
	if strings.HasSuffix("."+u.Hostname(), ".localhost") {
		return checkAddress(ctx, u, netip.IPv6Loopback())
	}
	if addr, err := netip.ParseAddr(u.Hostname()); err == nil {
		return checkAddress(ctx, u, addr)
	}
	return nil
}

// A dialFunc connects to a host, but to none of its addresses that check refuses.
type dialFunc func(ctx context.Context, hostPort string, check func(netip.Addr) error) (net.Conn, error)

// dial checks each address just before it connects to it, so that no later answer of the DNS counts.
func dial(ctx context.Context, hostPort string, check func(netip.Addr) error) (net.Conn, error) {
	dialer := net.Dialer{Control: func(_, address string, _ syscall.RawConn) error {
		to, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return check(to.Addr())
	}}
	return dialer.DialContext(ctx, "tcp", hostPort)
}

// guardedDial returns how a transport connects for a URL. call is the context of the tool's call.
func (f *fetcher) guardedDial(
	call context.Context, u *url.URL,
) func(context.Context, string, string) (net.Conn, error) {
	return func(_ context.Context, _, hostPort string) (net.Conn, error) {
		return f.dial(call, hostPort, func(addr netip.Addr) error { return checkAddress(call, u, addr) })
	}
}
