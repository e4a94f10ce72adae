"""The window's controller, without a window."""

import queue

from napari_weakstil.viewer.browsing import Browsing
from napari_weakstil.viewer.chores import Chores
from napari_weakstil.viewer.controller import Controller


class Headless(Controller):
    def __init__(self):
        self.mail = queue.Queue()
        super().__init__(self.mail.put)
        self.browsing = Browsing(self)
        self.chores = Chores(self, self.browsing)

    def until(self, condition):
        while not condition():
            self.mail.get(timeout=120)()
        return self.state

    def settle(self):
        return self.until(lambda: not self.state.is_busy and not self.state.chore)

    def enter(self, folder, *arguments):
        self.browsing.open_folder(folder, *arguments)
        return self.settle()

    def go_to(self, index):
        self.browsing.go_to(index)
        return self.settle()

    def read(self, percent):
        self.update(typed_score=str(percent))
        self.enter_score()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in (self.browsing.worker, self.chores.worker):
            worker.close(wait=True)
        self.close(wait=True)
