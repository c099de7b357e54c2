"""An application of the tests that uses the context, topics and timers."""

from diarchy import Application


class Expiring(Application):
    def apply(self, message: bytes) -> str:
        name, _, delay = message.decode().partition(" ")
        if delay:
            self.set_timer(name, self.context.time_us + int(delay))
        else:
            self.cancel_timer(name)
        self.output(name, topic=f"by/{self.context.sender}")
        self.output("plain")
        return str(self.context.index)

    def fire(self, id: str) -> None:
        self.output(f"{id} {self.context.sender}", topic="expired")

    def snapshot(self) -> str:
        return ""

    def restore(self, state: bytes) -> None:
        pass


if __name__ == "__main__":
    Expiring().run()
