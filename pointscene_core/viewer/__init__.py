"""A scene in the browser, where its objects can be corrected. Only the page itself needs viser."""
