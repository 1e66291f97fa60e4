"""Prices, and the cap on spending."""

import asyncio

import pytest
from attrs import evolve
from support.asking import QUESTION, ask, ask_many, offering

from mcpflow import ProviderError, Reply
from mcpflow.config import LLMConfig
from mcpflow.errors import ConfigError
from mcpflow.generation.client import Answer, ModelClient
from mcpflow.generation.cost import Budget, price

MILLION = 1_000_000
GPT = LLMConfig(model_name="gpt-4o-2024-08-06")
A_DOLLAR_A_TOKEN = LLMConfig(provider="mine", model_name="m", input_price=0, output_price=MILLION, max_tokens=1)


class Shop:
    def __init__(self, reply=None):
        self.reply = reply or Reply("OK", input_tokens=5, output_tokens=1)
        self.sold = self.active = self.most_active = 0
        self.plugins = offering(self.complete)

    async def complete(self, request):
        self.sold += 1
        self.active += 1
        self.most_active = max(self.most_active, self.active)
        for _ in range(20):
            await asyncio.sleep(0)
        self.active -= 1
        return self.reply


@pytest.mark.parametrize(
    ("settings", "dollars"),
    [
        (GPT, 2.5 + 2 * 10),
        (evolve(GPT, base_url="http://127.0.0.1:4000/v1"), 2.5 + 2 * 10),
        (evolve(GPT, input_price=1, output_price=3), 1 + 2 * 3),
        (evolve(GPT, output_price=3), 2.5 + 2 * 3),
        (LLMConfig(provider="hf", model_name="any/model"), 0),
        (LLMConfig(model_name="my-own-model"), None),
        (LLMConfig(model_name="my-own-model", input_price=1), None),
        (LLMConfig(provider="mine", model_name="gpt-4o"), None),
    ],
)
def test_prices(settings, dollars):
    assert price(settings, MILLION, 2 * MILLION) == pytest.approx(dollars)


def test_the_address_says_whose_prices_apply():
    settings = LLMConfig(model_name="deepseek-chat")
    assert price(settings, 1000, 1000) is None
    assert price(evolve(settings, base_url="https://api.deepseek.com/v1"), 1000, 1000) > 0


def test_tokens_from_the_prompt_cache_cost_less():
    assert price(GPT, MILLION, 0, cache_read=MILLION) == pytest.approx(1.25)


def test_an_unknown_price_stays_unknown_until_one_is_given():
    shop = Shop()
    assert ask(evolve(A_DOLLAR_A_TOKEN, output_price=None), plugins=shop.plugins).usage.cost is None
    assert (ask(A_DOLLAR_A_TOKEN, plugins=shop.plugins).usage.cost, shop.sold) == (1, 1)


def test_a_cap_needs_a_price():
    with pytest.raises(ConfigError, match=r"price of mine/m is unknown. Set llm_config\.input_price"):
        ModelClient(LLMConfig(provider="mine", model_name="m"), Shop().plugins, budget=Budget(1))


@pytest.mark.portable
@pytest.mark.parametrize(("cap", "sold"), [(0, 0), (0.5, 1), (3, 3), (10.5, 11)])
def test_concurrent_requests_pass_the_cap_by_less_than_one(cap, sold):
    shop, budget = Shop(), Budget(cap)
    outcomes = ask_many(A_DOLLAR_A_TOKEN, 30, plugins=shop.plugins, budget=budget)
    errors = [outcome for outcome in outcomes if not isinstance(outcome, Answer)]
    assert (shop.sold, budget.spent, len(errors)) == (sold, sold, 30 - sold)
    assert all(error.fatal and "--max-cost" in str(error) for error in errors)


def test_a_cap_that_is_far_away_costs_no_concurrency():
    shop = Shop()
    ask_many(A_DOLLAR_A_TOKEN, 30, plugins=shop.plugins, budget=Budget(1000), cache=False)
    assert shop.most_active == 8


def test_money_that_was_held_and_not_spent_is_used():
    shop = Shop()
    ask_many(evolve(A_DOLLAR_A_TOKEN, max_tokens=1000), 30, plugins=shop.plugins, budget=Budget(20))
    assert shop.sold == 20


def test_a_failed_request_costs_nothing():
    def complete(request):
        raise ProviderError("refused")

    outcomes = ask_many(A_DOLLAR_A_TOKEN, 4, plugins=offering(complete), budget=Budget(1))
    assert [str(error) for error in outcomes] == ["refused"] * 4


def test_saved_replies_are_free():
    shop = Shop()
    for expected in (2, 4):
        ask_many(A_DOLLAR_A_TOKEN, 4, plugins=shop.plugins, budget=Budget(2))
        assert shop.sold == expected
    assert sum(a.usage.cost for a in ask_many(A_DOLLAR_A_TOKEN, 4, plugins=shop.plugins, budget=Budget(0))) == 4


def test_a_server_that_counts_no_tokens_has_an_unknown_cost_and_still_meets_the_cap():
    shop = Shop(Reply("some words"))
    first, *_ = ask_many(evolve(A_DOLLAR_A_TOKEN, concurrency=1), 30, plugins=shop.plugins, budget=Budget(5))
    assert (first.usage.cost, shop.sold) == (None, 2)


def test_models_share_one_budget():
    shop, budget = Shop(), Budget(5)

    async def spend(name):
        async with ModelClient(evolve(A_DOLLAR_A_TOKEN, model_name=name), shop.plugins, budget=budget) as client:
            await asyncio.gather(*(client.ask(QUESTION, sample=n) for n in range(4)), return_exceptions=True)

    async def main():
        await asyncio.gather(spend("a"), spend("b"))

    asyncio.run(main())
    assert shop.sold == 5
