import os

import requests

headers = {"Authorization": "Bearer " + os.environ["SHOP_TOKEN"]}
reply = requests.get("http://127.0.0.1:8765/api/balance", headers=headers)
reply.raise_for_status()
answer = sum(reply.json().values())
