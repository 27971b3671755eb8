# Varnish as a caching proxy for long polling: viewers on port 8081, sighost on 8080.
#
#   varnishd -F -j none -n "$(mktemp -d)" -a 127.0.0.1:8081 -p feature=+http2 -f "$PWD/examples/deploy/varnish.vcl"
#
# To serve other machines, change the address, and give sighost --allow-host NAME or tokens.

vcl 4.1;

backend sighost {
    .host = "127.0.0.1:8080";
    # Above long_poll.hold.
    .first_byte_timeout = 60s;
}

sub vcl_recv {
    if (req.url !~ "^/signals/") {
        return (synth(404));
    }
    if (req.method != "GET" && req.method != "HEAD") {
        return (synth(403));
    }
    if (req.url ~ "[?&]LongPollingIdx=(Next|Last)(&|$)") {
        return (pass);
    }
    # The built-in rules would not cache a request with a cookie or a token.
    return (hash);
}

sub vcl_hash {
    # Nothing is shared between tokens, not even a time-out.
    hash_data(req.http.Authorization);
}

sub vcl_backend_response {
    # With grace, State would be served for 10 s past its lifetime.
    set beresp.grace = 0s;

    # Give a time-out or a 503 to all that wait for this index, and keep it no longer.
    # Marked as uncacheable, it would send each of them to sighost.
    if (beresp.status >= 500) {
        set beresp.ttl = 1ms;
        return (deliver);
    }
}
