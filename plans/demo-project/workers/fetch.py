"""Print README.md from the local server on the given port, as soon as that answers."""

import sys
import time
from http.client import HTTPConnection

while True:
    connection = HTTPConnection("127.0.0.1", int(sys.argv[1]))
    try:
        connection.request("GET", "/README.md")
        break
    except ConnectionRefusedError:
        time.sleep(0.1)
print(connection.getresponse().read().decode())
