"""The live service: a source of audio in, tracks out over websockets, and the browser view.

Data flows  feed → encoding → delivery → routes, and `service` joins them.
"""
