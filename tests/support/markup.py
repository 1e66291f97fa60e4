"""Read HTML as a browser would divide it into elements and text."""

from html.parser import HTMLParser


class Page(HTMLParser):
    def __init__(self):
        super().__init__()
        self.elements = []
        self.text = ""

    @property
    def tags(self):
        return [tag for tag, _ in self.elements]

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        if self.lasttag not in ("script", "style"):
            self.text += data


def parse_html(html):
    page = Page()
    page.feed(html)
    page.close()
    return page
