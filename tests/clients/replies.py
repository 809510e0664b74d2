"""Made-up replies in each engine's REST shape. Each has one page of its own and one that all share."""

SHARED_URL = "https://github.com/octo-lab/runtime"

OWN_URL = {
    "Exa": "https://alpha.example/schedulers",
    "Brave": "https://beta.example/survey",
    "Bocha": "https://gamma.example/shichang",
    "Metaso": "https://delta.example/lunwen",
    "GitHub": "https://github.com/other-lab/executor",
}

REPLIES = {
    "Exa": {
        "requestId": "0f3a",
        "resolvedSearchType": "neural",
        "results": [
            {
                "id": OWN_URL["Exa"],
                "url": OWN_URL["Exa"],
                "title": "How schedulers steal work",
                "publishedDate": "2025-03-04T00:00:00.000Z",
                "author": None,
                "highlights": ["An idle thread takes half of a busy queue."],
                "highlightScores": [0.4],
            },
            {"id": SHARED_URL, "url": f"{SHARED_URL}?utm_source=exa", "title": "octo-lab/runtime", "highlights": []},
        ],
    },
    "Brave": {
        "type": "search",
        "query": {"original": "rust"},
        "web": {
            "type": "search",
            "results": [
                {
                    "url": OWN_URL["Brave"],
                    "title": "The yearly survey",
                    "description": "Who writes <strong>Rust</strong> at work.",
                    "page_age": "2025-02-13T09:00:00",
                },
                {"url": f"{SHARED_URL}?fbclid=x", "title": "octo-lab/runtime", "description": "A small runtime."},
            ],
        },
    },
    "Bocha": {
        "code": 200,
        "log_id": "7c1d",
        "msg": None,
        "data": {
            "_type": "SearchResponse",
            "webPages": {
                "value": [
                    {
                        "id": None,
                        "name": "系统语言的市场份额",
                        "url": OWN_URL["Bocha"],
                        "snippet": "招聘数量逐年上升。",
                        "summary": "招聘数量逐年上升，云厂商最多。",
                        "siteName": "示例网",
                        "datePublished": "2025-01-20T08:00:00+08:00",
                    },
                    {"id": None, "name": "octo-lab/runtime", "url": f"{SHARED_URL}?ref=twitter", "snippet": None},
                ]
            },
            "videos": None,
        },
    },
    "Metaso": {
        "credits": 3,
        "searchParameters": {"q": "rust", "scope": "webpage"},
        "webpages": [
            {
                "title": "内存安全的实证研究",
                "link": OWN_URL["Metaso"],
                "score": "high",
                "summary": "统计了三百个项目的缺陷。",
                "position": 1,
                "date": "2024年11月05日",
            },
            {"title": "octo-lab/runtime", "link": SHARED_URL, "score": "medium", "snippet": "运行时", "position": 2},
        ],
        "total": 41,
    },
    "GitHub": {
        "total_count": 2,
        "incomplete_results": False,
        "items": [
            {
                "full_name": name,
                "url": f"https://api.github.com/repos/{name}",
                "html_url": f"https://github.com/{name}",
                "description": description,
                "updated_at": "2025-04-01T10:00:00Z",
                "score": 1.0,
            }
            for name, description in [("other-lab/executor", "Polls futures."), ("octo-lab/runtime", None)]
        ],
    },
}


def urls_of(engines):
    """The merged order: the page with every vote, then the ties in engine order."""
    return [SHARED_URL, *(OWN_URL[engine] for engine in engines)]
