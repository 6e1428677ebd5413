package logcause

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

// peerForms are the ways in which clients name a peer, the surest first.
var peerForms = []func() *regexp.Regexp{
	lazy(`\blookup {host}(?: on \S+)?: `),
	lazy(`\b(?:dial (?:tcp|udp)[46]? |->|ECONNREFUSED |ETIMEDOUT |EHOSTUNREACH ){host}:{port}`),
	lazy(`(?i)(?:\bENOTFOUND|EAI_AGAIN|UnknownHostException:|resolve(?: host:?)?|host name|server host|bad address|can't find|not found in(?: upstream)?|unknown host:?) {q?}{host}(?::{port})?{>}`),
	lazy(`(?i)(?:server at|on host|server on) {q}{host}(?::{port})?{q}(?: \([\d.a-f:]+\))?(?:,? (?:and accepting )?port {port})?`),
	lazy(`(?i)\bhost={q?}{host}{q?}(?:,? port={port}|:{port}|{>})`),
	lazy(`(?i)connect(?:ion)? to {host}(?: \([\d.a-f:]+\))? port {port}`),
	lazy(`(?i)remote host \({host}\)|\(\(?'{host}', {port}\)`),
	lazy(`\b(?:Get|Post|Put|Head|Patch|Delete|for|to|at|on|url)[ =]{q?}[a-z][a-z0-9+:]*://(?:\S*@)?{host}(?::{port})?(?:/|{>})`),
	lazy(`(?i)(?:\b(?:to|at|reach|host|server|addr|address)[ =:] ?{q?}\[?|(?:refused|known|out)(?:: /?| \()){host}(?:/[\d.]+|/<unresolved>)?:{port}{>}`),
	lazy(`(?:^|[ (]){host}(?::{port}| \([\d.]+:{port}\)):? (?:- no response|(?i:connection refused|connection timed out|operation timed out))`),
	lazy(`://(?:\S*@)?{host}:{port}(?:/|{>})`),
}

var sourceFile = lazy(`\.(?:go|py|js|ts|rb|java|cs|php|c|rs)$`)

// peer finds the address in an entry's messages. It prefers a name to the IP that the name led to.
func peer(messages []string) Address {
	var name, ip Address
	for _, form := range peerForms {
		for _, text := range messages {
			c, _ := extract(form(), text)
			_, err := netip.ParseAddr(c.Host)
			found := &name
			if err == nil || c.Host == Localhost {
				found = &ip
			}
			if c.Host != "" && !sourceFile().MatchString(c.Host) && (found.Host == "" || found.Host == c.Host && found.Port == 0) {
				*found = c.Address
			}
		}
	}
	// Another port, or the loopback interface, is a proxy's.
	if name.Host == "" || ip.Host == Localhost || name.Port != 0 && ip.Port != 0 && name.Port != ip.Port {
		return ip
	}
	return Address{name.Host, cmp.Or(name.Port, ip.Port)}
}

var ownPortForm = lazy(`(?i)(?:(?:tcp[46]?|to|on|address|use|denied|for|bind) {q?}(?:https?://)?(?:[\d.]+|\[?::1?\]?|localhost|\*|\+)?:|\bport[ =]|\('[\d.:]*', ){port}`)

func ownPort(messages []string) int32 {
	for _, text := range messages {
		if c, ok := extract(ownPortForm(), text); ok {
			return c.Port
		}
	}
	return 0
}

var listening = lazy(`(?i)\b(?:listen(?:ing|s)?|running|serving|started|starting)\b[\w ]*?:?(?: (?:on|at):?| addr(?:ess)?=| tcp) ?{q?}(?:[a-z]+://)?(?:{host}|::|\*|\+)?:{port}`)

// OnLoopback reports a program that says that it listens on a port of the loopback interface, and nowhere else on that port.
// It is not Sure of the word localhost, which many programs print whatever they listen on.
func OnLoopback(lines []string, port int32) (c Cause) {
	suffix := fmt.Sprint(":", port)
	for _, raw := range slices.Backward(lines) {
		if !strings.Contains(raw, suffix) {
			continue
		}
		text := parseLine(raw).body
		found, ok := extract(listening(), text)
		switch {
		case !ok || found.Port != port:
		case found.Host != Localhost:
			return Cause{}
		default:
			c = Cause{Kind: Loopback, Address: found.Address, Line: quote(text), Sure: c.Sure || loopbackIP().MatchString(text)}
		}
	}
	return c
}

var loopbackIP = lazy(`127\.0\.0\.1|::1\b`)
