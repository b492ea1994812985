package web

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"
)

// dialPublic connects to the very addresses that it has checked, so neither a
// redirect nor a name that changes its answer can lead somewhere private.
func (o Options) dialPublic(ctx context.Context, network, address string) (net.Conn, error) {
	if o.Resolve == nil {
		o.Resolve = net.DefaultResolver.LookupNetIP
	}
	if o.Dial == nil {
		o.Dial = (&net.Dialer{Timeout: 10 * time.Second}).DialContext
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	literal, err := netip.ParseAddr(host)
	addrs := []netip.Addr{literal}
	if err != nil {
		addrs, err = o.Resolve(ctx, "ip", host)
		if err != nil {
			return nil, err
		}
	}
	if !o.allows(host, address) && slices.ContainsFunc(addrs, private) {
		return nil, refusal(fmt.Sprintf("%s is on a private network. The user can allow it under web.allow in config.yaml", host))
	}
	err = refusal(host + " has no address")
	for _, addr := range addrs {
		var conn net.Conn
		conn, err = o.Dial(ctx, network, net.JoinHostPort(addr.Unmap().String(), port))
		if err == nil {
			return conn, nil
		}
	}
	return nil, err
}

func (o Options) allows(host, hostPort string) bool {
	return slices.ContainsFunc(o.AllowHosts, func(allowed string) bool {
		return strings.EqualFold(strings.Trim(allowed, "[]"), host) || strings.EqualFold(allowed, hostPort)
	})
}

// reserved are the ranges, beyond those that netip knows, that do not lead to
// the public internet. The last two can carry any IPv4 address inside them.
const reserved = "0.0.0.0/8 100.64.0.0/10 168.63.129.16/32 192.0.0.0/24 198.18.0.0/15 240.0.0.0/4 2001::/32 2002::/16"

func private(addr netip.Addr) bool {
	addr = addr.Unmap().WithZone("")
	in := func(prefix string) bool { return netip.MustParsePrefix(prefix).Contains(addr) }
	if in("64:ff9b::/96") { // NAT64, which ends in the real address
		return private(netip.AddrFrom4([4]byte(addr.AsSlice()[12:])))
	}
	return !addr.IsGlobalUnicast() || addr.IsPrivate() || addr.Is6() && !in("2000::/3") ||
		slices.ContainsFunc(strings.Fields(reserved), in)
}
