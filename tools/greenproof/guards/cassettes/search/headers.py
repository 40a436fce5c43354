"""Headers pass by allowlist. Any other must hold a placeholder."""

import fnmatch
import functools
import re
from collections.abc import Iterator

from greenproof.formats.placeholders import is_opaque, is_placeholder, without_scheme
from greenproof.formats.secrets import shape_of
from greenproof.guards.cassettes import HEADER, SECRET
from greenproof.guards.cassettes.search.leak import Hit, shown
from greenproof.guards.cassettes.search.named import kind_of

# None of these says who called, or lets anyone call. Their values are still searched.
_STANDARD = """
    :authority :method :path :scheme :status accept accept-* access-control-* age allow alt-svc cache-control
    cache-status cdn-* connection content-* critical-ch cross-origin-* date deprecation dnt etag expect
    expect-ct expires feature-policy host if-* keep-alive last-event-id last-modified link location nel origin
    origin-agent-cluster p3p permissions-policy pragma prefer preference-applied priority proxy-authenticate
    proxy-connection range referer referrer-policy refresh report-to reporting-endpoints retry-after
    retry-after-ms sec-ch-* sec-fetch-* sec-websocket-accept sec-websocket-extensions sec-websocket-key
    sec-websocket-version server server-timing status strict-transport-security sunset te timing-allow-origin
    trailer transfer-encoding upgrade upgrade-insecure-requests user-agent vary via warning www-authenticate
    x-content-* x-dns-prefetch-control x-download-options x-frame-options x-permitted-cross-domain-policies
    x-powered-by x-requested-with x-robots-tag x-ua-compatible x-xss-protection
"""
_TRACING_AND_LIMITS = """
    *request-id *requestid *correlation-id *trace-id *transaction-id *idempotency-key idempotent-replayed b3
    x-b3-* traceparent traceresponse tracestate sentry-trace x-cloud-trace-context x-datadog-parent-id
    x-datadog-sampling-priority request-context *ratelimit* *rate-limit* *-call-limit *-call-remaining
    *-version *-latency *-duration *-time *-ms *-count *-region *-user-agent x-runtime x-page x-per-page
    x-next-page x-prev-page x-total x-total-pages
"""
_PROXIES = """
    akamai-grn cf-cache-status cf-ray fly-region source-age x-accel-* x-azure-ref x-cache x-cache-*
    x-envoy-attempt-count
    x-envoy-decorator-operation x-fastly-request-id x-served-by x-timer x-varnish x-vercel-cache x-vercel-id
    x-matched-path x-hostname x-proxied-host x-proxied-path skip-error-remapping
"""
_PROVIDERS = """
    anthropic-beta anthropic-dangerous-direct-browser-access openai-beta openai-model x-openai-proxy-wasm
    x-stainless-* x-should-retry x-fern-* x-client-name x-api-warning x-api-call-* x-api-received num_chars
    num_tokens inference-id x-inference-* x-compute-* x-prompt-tokens x-generated-tokens x-time-per-token
    x-generation-id x-title http-referer x-sdk-* grpc-* amz-sdk-* x-amz-date x-amz-target x-amz-content-sha256
    x-amz-crc32 x-amz-checksum-* x-amz-sdk-checksum-algorithm x-amz-id-2 x-amz-cf-* x-amz-version-id
    x-amz-apigw-id x-amz-server-side-encryption x-amz-storage-class x-amzn-bedrock-* x-amzn-errortype
    x-amzn-invoked-production-variant x-amzn-query-* x-amzn-remapped-* x-amzn-sagemaker-content-type
    x-goog-api-client x-goog-generation x-goog-hash x-goog-metageneration x-goog-storage-class x-goog-stored-*
    x-goog-upload-* x-google-backends x-guploader-uploadid x-gemini-service-tier azureai-* azureml-*
    x-ms-date x-ms-deployment-name x-ms-is-spilled-over x-ms-rai-invoked x-ms-error-code x-ms-blob-type
    x-ms-useragent operation-location x-github-media-type x-github-api-version-selected x-oauth-scopes
    x-accepted-* x-pypi-last-serial stripe-should-retry original-request x-wml-user-client
"""
DEFAULT_HEADERS = tuple((_STANDARD + _TRACING_AND_LIMITS + _PROXIES + _PROVIDERS).split())

# These pass too, with a short and plain value.
_HARMLESS = re.compile(
    r"x-forwarded-proto|surrogate-control|fastly-restarts|x-proxy-cache|x-poll-interval|x-clacks-overhead|rndr-id"
    r"|x-runtime-rack|x-rack-cache|nvcf-(?:reqid|status)|x-(?:un)?compressed-content-length"
    r"|alternate-protocol|x-render-origin-server|x-litellm-(?:call-id|response-cost\S*|attempted-\w+|model-group)"
)

_COOKIE = re.compile(rb"(?:^|;|,(?=\s*[\w.-]+=))\s*(?:([^=;,]*)=)?((?:[^;,]|,(?!\s*[\w.-]+=))*)")
_COOKIE_ATTRIBUTE = re.compile(
    rb"(?i)expires|max-age|domain|path|samesite|priority|secure|httponly|partitioned"
)
# A load balancer's: it names the server that answered, and says nothing of who called.
_AFFINITY_COOKIE = re.compile(
    r"(?i)aws[ae]lb\w*|(?:arr|applicationgateway)affinity\w*|aslbsa\w*|gclb|gcilb|__cflb|serverid|srvname|routeid"
    r"|ingresscookie|heroku-session-affinity"
)
# A CDN's or a firewall's: it tells visitors apart, but opens no account, so there is nothing to revoke.
_VISITOR_COOKIE = re.compile(
    r"(?i)__cf\w*|_cfuvid|ak_bmsc|bm_s[vz]|_abck|hwwafses\w*|acw_tc"
    r"|(?:incap_ses|visid_incap|nlbi)_\w+|bigipserver.*"
)
_MAY_SIGN = re.compile("key|sig|auth|hmac")
_HEADER_LINE = re.compile(rb"^(:?[\w.-]+):[ \t]*([^\r\n]*)", re.MULTILINE)


@functools.cache
def _any_of(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(fnmatch.translate(pattern.lower()) for pattern in patterns))


def _is_credential(name: str) -> bool:
    return kind_of(name) in ("password", "credential", "token") and not name.startswith("access-control-")


@functools.lru_cache(maxsize=4096)
def is_allowed(name: str, extra: tuple[str, ...]) -> bool:
    """A pattern never lets a credential's header through. Only its exact name does."""
    if name in map(str.lower, extra):
        return True
    return not _is_credential(name) and _any_of((*DEFAULT_HEADERS, *extra)).match(name) is not None


def judge_cookie(name: str, value: bytes) -> Iterator[Hit]:
    if not is_placeholder(value.strip(b'"')) and value != b"deleted":
        is_affinity = _AFFINITY_COOKIE.fullmatch(name) is not None and not shape_of(value)
        rule = HEADER if is_affinity or _VISITOR_COOKIE.fullmatch(name) else SECRET
        yield Hit(0, len(value), rule, "a cookie", is_affinity)


def _cookies(value: bytes, sets: bool) -> Iterator[Hit]:
    for pair in _COOKIE.finditer(value):
        name = pair[2].strip() if pair[1] is None else pair[1]
        if not (sets and pair.start() and _COOKIE_ATTRIBUTE.fullmatch(name)):
            for hit in judge_cookie((pair[1] or b"").decode("latin-1"), pair[2]):
                yield hit._replace(start=pair.start(2), end=pair.end(2))


def judge_header(name: str, value: bytes, extra: tuple[str, ...]) -> Iterator[Hit]:
    if is_allowed(name, extra) or is_placeholder(value):
        return
    if name in ("cookie", "set-cookie", "set-cookie2"):
        yield from _cookies(value, sets=name != "cookie")
    elif (shape := shape_of(value)) or _is_credential(name) or (_MAY_SIGN.search(name) and is_opaque(value)):
        yield Hit(len(value) - len(without_scheme(value)), len(value), SECRET, shape or "a credential")
    else:
        is_harmless = bool(_HARMLESS.fullmatch(name) and re.fullmatch(rb"[\w .,:=/-]{1,60}", value))
        yield Hit(0, len(value), HEADER, "a value that is not a placeholder", is_harmless)


def judge_header_lines(block: bytes, extra: tuple[str, ...]) -> Iterator[Hit]:
    for line in _HEADER_LINE.finditer(block):
        name, at = line[1].decode().lower(), line.start(2)
        for hit in judge_header(name, line[2], extra):
            yield hit._replace(start=at + hit.start, end=at + hit.end, what=f"{hit.what} under {shown(name)}")
