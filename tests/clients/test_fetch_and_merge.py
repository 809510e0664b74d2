"""The call that runs the user's own fetchers, in each client, against a real server."""

import json
import time

import pytest

from host import answer_of, error_of, errors, states, urls
from replies import urls_of
from stand_in import ENGINES, Exchange, answer_together, once_released
from support import PATIENCE

# 全面 asks for all five engines.
FULL = '全面 Rust & C++ "async" library for #1'
# This one asks for Exa alone, so Brave is its fallback.
QUICK = "how to print in python"
PAIR = ["Exa", "Brave"]


def all_but(*engines):
    return [engine for engine in ENGINES if engine not in engines]


def wait_until(condition):
    give_up_at = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < give_up_at
        time.sleep(0.02)


def cached(host, query):
    return host.call("detect_mode", query, mode="Mode-F").get("cachedEngines", [])


def test_it_fetches_concurrently_and_a_repeat_fetches_nothing(host, stand_in, server):
    stand_in.behaviours = dict.fromkeys(ENGINES, answer_together(len(ENGINES)))
    first = host.merge(FULL, ENGINES, options={"ranking": "fusion"})
    assert stand_in.take_asked() == ENGINES
    assert states(first) == dict.fromkeys(ENGINES, "RECEIVED")
    assert urls(first) == urls_of(ENGINES)
    assert server.call_ended("AggregateLive")["status"] == "OK"

    repeat = host.merge(FULL, ENGINES, options={"ranking": "fusion"})
    assert stand_in.take_asked() == []
    assert states(repeat) == dict.fromkeys(ENGINES, "CACHED")
    assert repeat["results"] == first["results"]

    for fields in [{"no_cache": True}, {"max_age": 0}, {"cache_scope": "other"}]:
        assert states(host.merge(FULL, ENGINES, **fields)) == dict.fromkeys(ENGINES, "RECEIVED")
        assert stand_in.take_asked() == ENGINES


def test_a_failing_engine_costs_nothing_of_the_others_and_is_tried_again(host, stand_in):
    failures = {
        # The body alone would pass for an empty list.
        "HTTP 503": lambda exchange: exchange.send(503, '{"webpages": [], "total": 0}'),
        "余额不足": lambda exchange: exchange.send(200, '{"errCode": 3000, "errMsg": "余额不足"}'),
        "request failed": Exchange.hang_up,
        "too large": lambda exchange: exchange.send(200, json.dumps({"webpages": [], "x": "x" * 2**22})),
    }
    for cause, behaviour in failures.items():
        stand_in.behaviours = {"Metaso": behaviour}
        answer = host.merge(FULL, ENGINES)
        assert states(answer)["Metaso"] == "FAILED"
        assert cause in errors(answer)["Metaso"]
        assert set(urls(answer)) == set(urls_of(all_but("Metaso")))

    stand_in.behaviours = {}
    stand_in.take_asked()
    assert states(host.merge(FULL, ENGINES))["Metaso"] == "RECEIVED"
    assert stand_in.take_asked() == ["Metaso"]


def test_a_fallback_is_used_only_after_a_failure_or_an_empty_answer(host, stand_in):
    assert states(host.merge(QUICK, PAIR)) == {"Exa": "RECEIVED"}
    assert stand_in.take_asked() == ["Exa"]
    for scope, body, state in [("error", '{"error": "no credit"}', "FAILED"), ("empty", '{"results": []}', "RECEIVED")]:
        stand_in.behaviours = {"Exa": lambda exchange, body=body: exchange.send(200, body)}
        assert states(host.merge(QUICK, PAIR, cache_scope=scope)) == {"Exa": state, "Brave": "RECEIVED"}
        assert stand_in.take_asked() == PAIR


def test_a_cached_fallback_is_merged_and_not_fetched(host, stand_in):
    host.merge(QUICK, ["Brave"])
    stand_in.behaviours = {"Exa": Exchange.fail}
    assert states(host.merge(QUICK, PAIR)) == {"Exa": "FAILED", "Brave": "CACHED"}
    assert stand_in.take_asked() == PAIR


def test_named_engines_are_used_exactly(host, stand_in):
    stand_in.behaviours = {"Bocha": Exchange.fail}
    answer = host.merge(QUICK, ENGINES, engines=["bocha", "GitHub"])
    assert states(answer) == {"Bocha": "FAILED", "GitHub": "RECEIVED"}
    assert error_of(host.start_merge(QUICK, PAIR, engines=["Bocha"])) == {"message": "no fetcher for Bocha"}
    assert error_of(host.start_merge(QUICK, [])) == {"message": "give at least one fetcher"}


def test_retry_after_rests_the_engine_for_other_queries(host, stand_in):
    stand_in.behaviours = {"Exa": lambda exchange: exchange.send(429, "", {"Retry-After": "120"})}
    assert errors(host.merge(QUICK, PAIR)) == {"Exa": "HTTP 429"}
    stand_in.take_asked()
    assert states(host.merge(f"{QUICK} 3", PAIR)) == {"Brave": "RECEIVED"}
    assert errors(host.merge(f"{QUICK} 2", ["Exa"])) == {"Exa": "resting"}
    assert stand_in.take_asked() == ["Brave"]


@pytest.mark.parametrize(("behaviour", "asked"), [(Exchange.answer, ["Exa"]), (Exchange.fail, PAIR)])
def test_callers_at_once_share_each_fetch(host, stand_in, behaviour, asked):
    stand_in.behaviours = {"Exa": once_released(behaviour)}
    first = host.start_merge(QUICK, PAIR)
    assert stand_in.hanging["Exa"].wait(PATIENCE)
    second = host.start_merge(QUICK, PAIR)
    # Each stream looks for its one engine as it opens.
    wait_until(lambda: host.call("cache_info").get("misses") == 2)
    stand_in.release.set()
    assert set(urls(answer_of(first))) == set(urls(answer_of(second))) == set(urls_of(asked[-1:]))
    assert stand_in.take_asked() == asked


def test_a_late_reply_is_cached_before_close_and_is_not_given_to_the_task(start_host, server, stand_in):
    host = start_host(server, grace=PATIENCE)
    stand_in.behaviours = {"Exa": once_released(Exchange.answer)}
    answer = host.merge(FULL, PAIR, wait=2, task="report")
    assert states(answer) == {"Exa": "MISSING", "Brave": "RECEIVED"}
    stand_in.release.set()
    assert host.close() == 0

    host = start_host(server)
    assert cached(host, FULL) == PAIR
    assert [page["url"] for page in host.call("task_info", "report")["pages"]] == urls(answer)


def test_a_hung_fetcher_is_given_up_after_the_grace_which_ends_its_claim(start_host, server, stand_in):
    host = start_host(server, grace=0.1)
    stand_in.behaviours = {"Exa": Exchange.hang}
    # The deadline is shorter than the wait, and there is still an answer.
    assert states(host.merge(FULL, PAIR, timeout=3)) == {"Exa": "MISSING", "Brave": "RECEIVED"}
    assert host.close() == 0
    assert start_host(server).call("detect_mode", FULL, available_engines=PAIR, claim=True)["enginesToFetch"] == ["Exa"]


@pytest.mark.parametrize("start_host", ["async", "node"], indirect=True)
def test_a_cancel_stops_the_fetch_and_ends_its_claim_and_keeps_what_was_sent(host, stand_in):
    # The first engine hangs, so a client that sends lists in order would send none.
    stand_in.behaviours = {"Exa": Exchange.hang}
    merge = host.start_merge(FULL, ENGINES)
    wait_until(lambda: cached(host, FULL) == all_but("Exa"))
    assert stand_in.hanging["Exa"].wait(PATIENCE)
    host.cancel(merge)
    assert error_of(merge) == {"message": "cancelled"}
    assert stand_in.abandoned["Exa"].wait(PATIENCE)
    assert errors(host.call("aggregate", FULL, [], engines=["Exa"], wait=10)) == {"Exa": "cancelled"}


def test_losing_the_server_does_not_wait_for_a_hung_engine(host, server, stand_in):
    stand_in.behaviours = {"Exa": Exchange.hang}
    merge = host.start_merge(FULL, PAIR)
    wait_until(lambda: cached(host, FULL) == ["Brave"])
    server.kill()
    assert error_of(merge)["code"] == "UNAVAILABLE"


def test_the_current_trace_reaches_the_server_in_both_calls(host, server):
    trace_id = "5e1f0c2a9b7d4e63a8c1d2f3b4a59687"
    host.merge(QUICK, PAIR, trace_id=trace_id)
    assert [server.call_ended(rpc)["trace_id"] for rpc in ("DetectMode", "AggregateLive")] == [trace_id] * 2
